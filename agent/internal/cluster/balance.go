package cluster

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/internal/placement"
)

// Add waits for a broker to join, and gives it its share of replicas and leaders.
func (a *Admin) Add(ctx context.Context, r Request) error {
	var s *state
	err := a.watch(ctx, func(seen *state) error {
		if s = seen; !s.isUp(r.ID) {
			return pendingf("broker %d has not joined; start it with id = %[1]d and the members in its cluster block", r.ID)
		}
		return nil
	})
	if err != nil {
		return err
	}
	brokers, partitions := s.layout()
	return a.balance(ctx, s, placement.Fill(brokers, partitions, r.ID), r)
}

// Rebalance evens out replicas and leaders over all members.
func (a *Admin) Rebalance(ctx context.Context, r Request) error {
	s, err := a.look(ctx)
	if err != nil {
		return err
	}
	return a.balance(ctx, s, placement.Rebalance(s.layout()), r)
}

// balance refuses to guess whether a member that is down will be back.
func (a *Admin) balance(ctx context.Context, s *state, targets [][]int32, r Request) error {
	if down := s.down(); len(down) > 0 {
		return fmt.Errorf("%s: first start it, or move its replicas to the others with 'agent cluster remove --id %d'", areDown(down), down[0])
	}
	steps := s.plan(targets, Selection{}.has)
	if err := steps.check(s); err != nil {
		return err
	}
	return a.carryOut(ctx, steps, r)
}

// Replicate changes the replication factor of topics.
func (a *Admin) Replicate(ctx context.Context, r Request) error {
	s, err := a.look(ctx)
	if err != nil {
		return err
	}
	if err := r.Topics.check(s); err != nil {
		return err
	}
	if r.Copies > len(s.members) {
		return fmt.Errorf("a replication factor of %d needs as many members, and the cluster has %d", r.Copies, len(s.members))
	}
	copies := s.copies()
	for i, p := range s.partitions {
		if r.Topics.has(p) {
			copies[i] = r.Copies
		}
	}
	brokers, partitions := s.layout()
	steps := s.plan(placement.Resize(brokers, partitions, copies), r.Topics.has)
	if err := steps.check(s); err != nil {
		return err
	}
	return a.carryOut(ctx, steps, r)
}

// copies returns each partition's replication factor.
func (s *state) copies() []int {
	copies := make([]int, len(s.partitions))
	for i, p := range s.partitions {
		copies[i] = len(p.goal())
	}
	return copies
}
