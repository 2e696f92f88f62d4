package brokerview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// Of each member, a view takes so many groups, and stops at the group that reaches so many offsets.
const (
	maxGroups  = 10_000
	maxOffsets = 100_000
)

// One request names so many groups, or fewer if their names would take more than half of what a broker allows.
const (
	groupsPerRequest    = 200
	nameBytesPerRequest = 1 << 20
)

// sinkGroup matches the names in docs/formats/kafka-sink.md.
var sinkGroup = regexp.MustCompile(`^millrace-[A-Z2-7]{26,}(-owner)?$`)

// gatherGroups asks only about groups that the broker has listed, and never for a coordinator, which would create
// the offsets topic.
func (a *answer) gatherGroups(ctx context.Context, broker kmsg.Requestor, id int32, topics []Topic) error {
	listed, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, broker)
	if err == nil {
		err = kerr.ErrorForCode(listed.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("list its groups: %w", err)
	}
	var names []string
	longest, offsets := 1, 0
	for _, g := range listed.Groups[:min(len(listed.Groups), maxGroups)] {
		names, longest = append(names, g.Group), max(longest, len(g.Group))
	}
	var refused error
	for some := range slices.Chunk(names, min(groupsPerRequest, nameBytesPerRequest/longest)) {
		drafts, err := describeGroups(ctx, broker, some, &View{Topics: topics})
		if err != nil {
			return fmt.Errorf("describe its groups: %w", err)
		}
		refused = cmp.Or(refused, fetchOffsets(ctx, broker, drafts))
		for _, d := range drafts {
			if offsets >= maxOffsets {
				return fmt.Errorf("its groups have more than %d offsets, so only the first %d groups are shown", maxOffsets, len(a.groups))
			}
			a.groups, offsets = append(a.groups, d.finish(id)), offsets+len(d.places)
		}
	}
	if refused != nil {
		return fmt.Errorf("fetch its groups' offsets: %w", refused)
	}
	if len(listed.Groups) > maxGroups {
		return fmt.Errorf("it has %d groups, of which only the first %d are shown", len(listed.Groups), maxGroups)
	}
	return nil
}

// draft is a Group that is being put together.
type draft struct {
	Group
	places map[kafkaclient.Partition]*Offset
}

func (d *draft) place(topic string, number int32) *Offset {
	p := kafkaclient.Partition{Topic: topic, Number: number}
	if d.places[p] == nil {
		d.places[p] = &Offset{Topic: topic, Partition: number, Committed: Unknown, End: Unknown, Lag: Unknown}
	}
	return d.places[p]
}

func (d *draft) finish(coordinator int32) Group {
	d.Coordinator, d.SinkState = coordinator, d.ProtocolType == "" && sinkGroup.MatchString(d.Name)
	slices.SortFunc(d.Members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	for _, p := range slices.SortedFunc(maps.Keys(d.places), kafkaclient.Partition.Compare) {
		d.Offsets = append(d.Offsets, *d.places[p])
	}
	return d.Group
}

// describeGroups leaves out a group that has moved or ended since it was listed.
func describeGroups(ctx context.Context, broker kmsg.Requestor, names []string, layout *View) (drafts []*draft, err error) {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = names
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	for _, g := range response.Groups {
		if g.ErrorCode != 0 || g.State == "Dead" {
			continue
		}
		d := &draft{Group{Name: g.Group, State: g.State, ProtocolType: g.ProtocolType, Strategy: g.Protocol}, map[kafkaclient.Partition]*Offset{}}
		for _, m := range g.Members {
			d.addMember(m, layout)
		}
		drafts = append(drafts, d)
	}
	return drafts, nil
}

// addMember believes an assignment only for partitions that exist: the group's leader wrote it, and may write anything.
func (d *draft) addMember(m kmsg.DescribeGroupsResponseGroupMember, layout *View) {
	d.Members = append(d.Members, Member{ID: m.MemberID, InstanceID: *cmp.Or(m.InstanceID, new("")), ClientID: m.ClientID, Host: m.ClientHost})
	var assignment kmsg.ConsumerMemberAssignment
	if d.ProtocolType != "consumer" || assignment.ReadFrom(m.MemberAssignment) != nil {
		return
	}
	for _, t := range assignment.Topics {
		for _, number := range t.Partitions {
			if layout.Partition(t.Topic, number) != nil {
				d.place(t.Topic, number).Owner = m.MemberID
			}
		}
	}
}

func fetchOffsets(ctx context.Context, broker kmsg.Requestor, drafts []*draft) (refused error) {
	request, byName := kmsg.NewPtrOffsetFetchRequest(), map[string]*draft{}
	for _, d := range drafts {
		request.Groups, byName[d.Name] = append(request.Groups, kmsg.OffsetFetchRequestGroup{Group: d.Name}), d
	}
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return err
	}
	for _, g := range response.Groups {
		refused = cmp.Or(refused, kerr.ErrorForCode(g.ErrorCode))
		for _, t := range g.Topics {
			for _, p := range t.Partitions {
				if d := byName[g.Group]; d != nil && p.ErrorCode == 0 && p.Offset >= 0 {
					d.place(t.Topic, p.Partition).Committed = p.Offset
				}
			}
		}
	}
	return refused
}
