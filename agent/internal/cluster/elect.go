package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// election is one of Kafka's two kinds.
type election struct {
	code     int8
	needed   func(partition) bool
	possible func(*state, partition) bool
	obstacle string // why it would not be possible
}

var (
	preferred = election{
		code:   0,
		needed: func(p partition) bool { return p.Leader != p.Replicas[0] },
		possible: func(s *state, p partition) bool {
			return s.isUp(p.Replicas[0]) && slices.Contains(p.ISR, p.Replicas[0])
		},
		obstacle: "the preferred replica is down or not in sync",
	}
	unclean = election{
		code:     1,
		needed:   partition.offline,
		possible: func(s *state, p partition) bool { return slices.ContainsFunc(p.Replicas, s.isUp) },
		obstacle: "no replica is up",
	}
)

// Elect gives partitions their preferred leaders, or offline ones any leader.
func (a *Admin) Elect(ctx context.Context, r Request) error {
	s, err := a.look(ctx)
	if err != nil {
		return err
	}
	if err := r.Topics.check(s); err != nil {
		return err
	}
	kind := preferred
	if r.Unclean {
		kind = unclean
		fmt.Fprintln(a.log, "Warning: an unclean election may lose records for good, even ones that were acknowledged: "+
			"all that the new leader does not have.")
	}
	if r.DryRun {
		possible, stuck := kind.sortOut(s, r.Topics.has)
		for _, p := range possible {
			fmt.Fprintf(a.out, "%s would get a new leader.\n", p.PartitionID)
		}
		return a.sumUp(kind, possible, stuck)
	}
	elected, stuck, err := a.elect(ctx, kind, r.Topics.has)
	if err != nil {
		return err
	}
	for _, p := range elected {
		fmt.Fprintf(a.out, "%s is now led by broker %d.\n", p.PartitionID, p.Leader)
	}
	return a.sumUp(kind, elected, stuck)
}

func (a *Admin) sumUp(kind election, elected, stuck []partition) (err error) {
	if len(stuck) > 0 {
		return fmt.Errorf("no election for %s: %s", some(stuck), kind.obstacle)
	}
	if len(elected) == 0 {
		_, err = fmt.Fprintln(a.out, "No election is needed.")
	}
	return err
}

// sortOut parts the partitions that need an election into those that can have one and those that cannot.
func (e election) sortOut(s *state, concerns func(partition) bool) (possible, stuck []partition) {
	needy := filter(s.partitions, func(p partition) bool { return concerns(p) && e.needed(p) })
	return filter(needy, func(p partition) bool { return e.possible(s, p) }),
		filter(needy, func(p partition) bool { return !e.possible(s, p) })
}

// elect returns once every election that is possible shows in the metadata.
func (a *Admin) elect(ctx context.Context, kind election, concerns func(partition) bool) (elected, stuck []partition, err error) {
	asked, began := map[PartitionID]bool{}, time.Now()
	err = a.watch(ctx, func(s *state) error {
		var possible []partition
		possible, stuck = kind.sortOut(s, concerns)
		elected = filter(s.partitions, func(p partition) bool { return asked[p.PartitionID] && !kind.needed(p) })
		if len(possible) == 0 {
			return nil
		}
		for _, p := range possible {
			asked[p.PartitionID] = true
		}
		for batch := range slices.Chunk(possible, partitionsPerRequest) {
			err := a.requestElection(ctx, kind, batch)
			// For a while, the controller may know of a change that the metadata does not show.
			if outdated := errors.Is(err, kerr.PreferredLeaderNotAvailable) || errors.Is(err, kerr.EligibleLeadersNotAvailable) ||
				errors.Is(err, kerr.UnknownTopicOrPartition); err != nil && (!outdated || time.Since(began) > lagLimit) {
				return err
			}
		}
		return pendingf("no new leader yet for %s", some(possible))
	})
	return elected, stuck, err
}

// requestElection returns the first refusal.
func (a *Admin) requestElection(ctx context.Context, kind election, partitions []partition) error {
	request := kmsg.NewPtrElectLeadersRequest()
	request.ElectionType, request.TimeoutMillis = kind.code, a.target.RequestMillis()
	for i, p := range partitions {
		if i == 0 || partitions[i-1].Topic != p.Topic {
			request.Topics = append(request.Topics, kmsg.ElectLeadersRequestTopic{Topic: p.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, p.Partition)
	}
	response, err := request.RequestWith(ctx, a)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := refusal(p.ErrorCode, p.ErrorMessage); err != nil && !errors.Is(err, kerr.ElectionNotNeeded) {
				return fmt.Errorf("elect a leader for %s: %w", PartitionID{topic.Topic, p.Partition}, err)
			}
		}
	}
	return refusal(response.ErrorCode, nil)
}
