package groups

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/agent/internal/kafkacli"
	"github.com/millrace/millrace/internal/kafkaclient"
)

// offset is a group's place in one partition. What is unknown is nil.
type offset struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Current   *int64 `json:"current_offset"`
	End       *int64 `json:"log_end_offset"`
	Lag       *int64 `json:"lag"`
	MemberID  string `json:"consumer_id,omitempty"`
	owner     member
}

// Describe prints one view of each group, or in JSON all of it.
func (a *Admin) Describe(ctx context.Context, r Request) error {
	var all []group
	err := a.forEach(ctx, r, func(name string) error {
		g, err := a.inspect(ctx, name)
		if err == nil && g.State == dead {
			err = sarama.ErrGroupIDNotFound
		}
		if err == nil && (r.View == Offsets || r.JSON) {
			err = a.addOffsets(ctx, &g)
		}
		if err != nil {
			return err
		}
		if r.JSON {
			all = append(all, g)
			return nil
		}
		return a.show(g, r)
	})
	if r.JSON {
		return errors.Join(err, printJSON(a.out, all))
	}
	return err
}

// addOffsets covers the partitions that have an offset or an owner. It asks for the ends last, so that no lag is
// negative by a race.
func (a *Admin) addOffsets(ctx context.Context, g *group) error {
	committed, err := a.committed(ctx, g.Group)
	if err != nil {
		return err
	}
	owners := map[kafkaclient.Partition]member{}
	for p := range committed {
		owners[p] = member{}
	}
	for _, m := range g.Members {
		for _, p := range kafkaclient.Partitions(m.Assignment) {
			owners[p] = m
		}
	}
	partitions := slices.SortedFunc(maps.Keys(owners), kafkaclient.Partition.Compare)
	ends := a.knownEnds(ctx, partitions)
	for _, p := range partitions {
		o := offset{Topic: p.Topic, Partition: p.Number, Current: lookup(committed, p), End: lookup(ends, p), MemberID: owners[p].ID, owner: owners[p]}
		if o.Current != nil && o.End != nil {
			o.Lag = new(*o.End - *o.Current)
		}
		g.Offsets = append(g.Offsets, o)
	}
	return ctx.Err()
}

// knownEnds leaves out, with a warning, the partitions that can't tell: an outage is when lag matters most.
func (a *Admin) knownEnds(ctx context.Context, partitions []kafkaclient.Partition) (ends map[kafkaclient.Partition]int64) {
	var offline error
	err := a.persist(ctx, func() error {
		layout, err := a.cluster.Layout(ctx)
		if err != nil {
			return err
		}
		offline = nil
		online := slices.DeleteFunc(slices.Clone(partitions), func(p kafkaclient.Partition) bool {
			_, err := layout.Leader(p)
			offline = errors.Join(offline, err)
			return err != nil
		})
		ends, err = a.cluster.Offsets(ctx, layout, online, sarama.OffsetNewest, sarama.ReadUncommitted)
		return err
	})
	if err = errors.Join(offline, err); err != nil {
		fmt.Fprintf(a.log, "Warning: some lag is unknown: %v\n", err)
	}
	return ends
}

func lookup(offsets map[kafkaclient.Partition]int64, p kafkaclient.Partition) *int64 {
	if found, known := offsets[p]; known {
		return &found
	}
	return nil
}

func (a *Admin) show(g group, r Request) error {
	if g.State == empty {
		fmt.Fprintf(a.log, "\nConsumer group '%s' has no active members.\n", g.Group)
	} else if g.State != stable {
		fmt.Fprintf(a.log, "\nWarning: Consumer group '%s' is rebalancing.\n", g.Group)
	}
	switch r.View {
	case Members:
		return a.showMembers(g, r.Verbose)
	case State:
		return printTable(a.out,
			[]column{groupColumn, growing("COORDINATOR (ID)", 25), fixed("ASSIGNMENT-STRATEGY", 20), fixed("STATE", 20), fixed("#MEMBERS", 0)},
			[][]any{{g.Group, fmt.Sprintf("%s  (%d)", g.Coordinator, g.CoordinatorID), g.Strategy, g.State, len(g.Members)}})
	}
	return a.showOffsets(g)
}

func (a *Admin) showOffsets(g group) error {
	if len(g.Offsets) == 0 {
		return nil
	}
	var rows [][]any
	for _, o := range g.Offsets {
		rows = append(rows, []any{g.Group, o.Topic, o.Partition, o.Current, o.End, o.Lag, o.owner.ID, o.owner.Host, o.owner.ClientID})
	}
	return printTable(a.out, []column{
		groupColumn, topicColumn, partitionColumn, fixed("CURRENT-OFFSET", 15), fixed("LOG-END-OFFSET", 15), fixed("LAG", 15),
		memberColumn, hostColumn, fixed("CLIENT-ID", 0),
	}, rows)
}

func (a *Admin) showMembers(g group, verbose bool) error {
	const instanceAt = 2
	last := fixed("", 0) // Kafka's lines end in a space
	if verbose {
		last.title = "ASSIGNMENT"
	}
	columns := []column{groupColumn, memberColumn, hostColumn, growing("CLIENT-ID", 15), fixed("#PARTITIONS", 15), last}
	static := slices.ContainsFunc(g.Members, func(m member) bool { return m.InstanceID != "" })
	if static {
		columns = slices.Insert(columns, instanceAt, growing("GROUP-INSTANCE-ID", 17))
	}
	var rows [][]any
	for _, m := range g.Members {
		var assignment any = blank{}
		if verbose {
			assignment = m.assignmentText()
		}
		row := []any{g.Group, m.ID, m.Host, m.ClientID, len(kafkaclient.Partitions(m.Assignment)), assignment}
		if static {
			row = slices.Insert(row, instanceAt, any(m.InstanceID))
		}
		rows = append(rows, row)
	}
	return printTable(a.out, columns, rows)
}

func (m member) assignmentText() string {
	var topics []string
	for _, topic := range slices.Sorted(maps.Keys(m.Assignment)) {
		topics = append(topics, topic+":"+kafkacli.JoinIDs(m.Assignment[topic]))
	}
	return strings.Join(topics, ";")
}
