package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/agent/internal/kafkacli"
)

// partitionsPerRequest keeps a request within what any controller takes at once.
const partitionsPerRequest = 1000

// step is a partition and the replicas that it should have.
type step struct {
	partition
	target []int32
}

func (st step) changes() bool { return !slices.Equal(st.goal(), st.target) }

// plan holds a step for every partition that an action concerns, also for those that are where they belong or on
// their way there: a second run must wait for them, and elect their leaders.
type plan []step

// plan pairs the partitions with their targets, and keeps those of concern.
func (s *state) plan(targets [][]int32, concerns func(partition) bool) (steps plan) {
	for i, p := range s.partitions {
		if concerns(p) {
			steps = append(steps, step{p, targets[i]})
		}
	}
	return steps
}

// check refuses a plan of our own making that could not end.
func (steps plan) check(s *state) error {
	var offline []partition
	for _, st := range filter(steps, step.changes) {
		if down := without(without(st.target, st.goal()), memberIDs(s.up())); len(down) > 0 {
			return fmt.Errorf("%s needs %d brokers that are up, and %s: start what is down, or add a member",
				st.PartitionID, len(st.target), areDown(down))
		}
		if st.offline() {
			offline = append(offline, st.partition)
		}
	}
	if len(offline) > 0 {
		return fmt.Errorf("there is no leader to copy from for %s: start a broker that has the records; or give them up, "+
			"by deleting the topic or with 'agent cluster elect --unclean'", some(offline))
	}
	return nil
}

// carryOut prints the plan and, as far as the request allows, starts it, waits for it and elects its leaders.
func (a *Admin) carryOut(ctx context.Context, steps plan, r Request) error {
	changes := filter(steps, step.changes)
	awaited := filter(steps, func(st step) bool { return st.changes() || st.moving })
	if err := a.printPlan(changes, len(awaited)-len(changes)); err != nil || r.DryRun {
		return err
	}
	if err := a.reassign(ctx, changes, nil); err != nil {
		return err
	}
	if r.NoWait && len(awaited) > 0 {
		_, err := fmt.Fprintln(a.out, "The moves go on. Run this again without --no-wait to see them through.")
		return err
	}
	if err := a.awaitMoves(ctx, awaited); err != nil {
		return err
	}
	concerned := map[PartitionID]bool{}
	for _, st := range steps {
		concerned[st.PartitionID] = true
	}
	elected, _, err := a.elect(ctx, preferred, func(p partition) bool { return concerned[p.PartitionID] })
	if err == nil && len(awaited)+len(elected) > 0 {
		_, err = fmt.Fprintf(a.out, "Moved %s, and elected %s.\n", count(len(awaited), "partition"), count(len(elected), "preferred leader"))
	}
	return err
}

func (a *Admin) printPlan(changes []step, underWay int) error {
	if underWay > 0 {
		fmt.Fprintf(a.out, "Already moving: %s.\n", count(underWay, "partition"))
	}
	if len(changes) == 0 {
		if underWay == 0 {
			fmt.Fprintln(a.out, "Nothing to move.")
		}
		return nil
	}
	var rows [][]any
	copies := 0
	for _, st := range changes {
		rows = append(rows, []any{st.PartitionID, st.goal(), st.target})
		copies += len(without(st.target, st.Replicas))
	}
	fmt.Fprintf(a.out, "Plan: change %s, copying %s.\n", count(len(changes), "partition"), count(copies, "replica"))
	return printTable(a.out, "PARTITION\tFROM\tTO", rows)
}

// reassign starts the steps; one without a target cancels a move. It goes on past a partition that is refused, and
// reports all that were, unless for the harmless reason.
func (a *Admin) reassign(ctx context.Context, steps []step, harmless error) error {
	var failures []error
	for batch := range slices.Chunk(steps, partitionsPerRequest) {
		var refused []error
		err := a.persist(ctx, func() (err error) {
			refused, err = a.alter(ctx, batch)
			return err
		})
		if err != nil {
			return err
		}
		failures = append(failures, filter(refused, func(err error) bool { return !errors.Is(err, harmless) })...)
	}
	return errors.Join(failures...)
}

// alter may be repeated when its outcome is unknown, since it names targets and not changes.
func (a *Admin) alter(ctx context.Context, steps []step) (refused []error, err error) {
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	request.TimeoutMillis = a.target.RequestMillis()
	for i, st := range steps {
		if i == 0 || steps[i-1].Topic != st.Topic {
			request.Topics = append(request.Topics, kmsg.AlterPartitionAssignmentsRequestTopic{Topic: st.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: st.Partition, Replicas: st.target})
	}
	response, err := request.RequestWith(ctx, a)
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := refusal(p.ErrorCode, p.ErrorMessage); errors.As(err, new(pending)) {
				return nil, err
			} else if err != nil {
				refused = append(refused, fmt.Errorf("move %s: %w", PartitionID{topic.Topic, p.Partition}, err))
			}
		}
	}
	return refused, refusal(response.ErrorCode, response.ErrorMessage)
}

// awaitMoves waits until each partition has its target, or is deleted.
func (a *Admin) awaitMoves(ctx context.Context, steps []step) error {
	astraySince := map[PartitionID]time.Time{}
	err := a.watch(ctx, func(s *state) error {
		var left []partition
		for _, st := range steps {
			p, exists := s.partition(st.PartitionID)
			switch since, known := astraySince[st.PartitionID]; {
			case !exists || slices.Equal(p.goal(), st.target):
				delete(astraySince, st.PartitionID)
				if !p.moving {
					continue
				}
			case !known:
				astraySince[st.PartitionID] = time.Now()
			case time.Since(since) > lagLimit:
				return fmt.Errorf("the move of %s to %s was cancelled or replaced: it now belongs on %s",
					p.PartitionID, kafkacli.JoinIDs(st.target), kafkacli.JoinIDs(p.goal()))
			}
			left = append(left, p)
		}
		return s.progress(left, len(steps))
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w\nThe moves go on. Run this again to wait for them, or end them with 'agent cluster move --cancel'", err)
	}
	return err
}

func (s *state) progress(left []partition, total int) error {
	if len(left) == 0 {
		return nil
	}
	text := fmt.Sprintf("%d of %s moved; left: %s", total-len(left), count(total, "partition"), some(left))
	needed := filter(s.down(), func(id int32) bool {
		return slices.ContainsFunc(left, func(p partition) bool { return slices.Contains(p.goal(), id) || p.offline() && p.isOn(id) })
	})
	if len(needed) > 0 {
		text += "; " + areDown(needed)
	}
	return pendingf("%s", text)
}
