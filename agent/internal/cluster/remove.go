package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/placement"
)

// refusalGrace is how long a refused removal is tried again, in case the cause is a new topic that is yet to show.
const refusalGrace = 2 * time.Second

// Drain moves every replica off a broker, which stays a member.
func (a *Admin) Drain(ctx context.Context, r Request) error {
	empty, err := a.drain(ctx, r)
	if empty {
		_, err = fmt.Fprintf(a.out, "Broker %d holds no replicas.\n", r.ID)
	}
	return err
}

// Remove drains a broker, up or down, and ends its membership. Only the controller knows who votes, and so
// whether a majority would remain.
func (a *Admin) Remove(ctx context.Context, r Request) error {
	for removed := false; !removed; {
		empty, err := a.drain(ctx, r)
		if !empty {
			return err
		}
		if removed, err = a.unregister(ctx, r.ID); err != nil {
			return fmt.Errorf("remove broker %d: %w", r.ID, err)
		}
	}
	_, err := fmt.Fprintf(a.out, "Removed broker %d.\n", r.ID)
	return err
}

// drain goes round again while new topics land on the broker. A dry run never finds it empty.
func (a *Admin) drain(ctx context.Context, r Request) (empty bool, err error) {
	for first := true; ; first = false {
		s, err := a.look(ctx)
		if err != nil {
			return false, err
		}
		if !first && !s.hasReplicasOn(r.ID) {
			return true, nil
		}
		if err := s.requireMember(r.ID); err != nil {
			return false, err
		}
		steps, err := s.planDrain(r.ID)
		if err != nil {
			return false, err
		}
		if err := a.carryOut(ctx, steps, r); err != nil || r.DryRun || r.NoWait && s.hasReplicasOn(r.ID) {
			return false, err
		}
	}
}

func (s *state) hasReplicasOn(id int32) bool {
	return slices.ContainsFunc(s.partitions, func(p partition) bool { return p.isOn(id) })
}

func (s *state) planDrain(id int32) (plan, error) {
	brokers, partitions := s.layout()
	brokers = filter(brokers, func(b placement.Broker) bool { return b.ID != id })
	if len(brokers) == 0 {
		return nil, fmt.Errorf("broker %d is the only member: first add another", id)
	}
	for _, p := range partitions {
		if len(p.Replicas) > len(brokers) {
			return nil, fmt.Errorf("topic %q has %d copies, and only %s would remain: first start a new member, or lower "+
				"the copies with 'agent cluster replicate --replication-factor %d --topic %[1]s'",
				p.Topic, len(p.Replicas), count(len(brokers), "broker"), len(brokers))
		}
	}
	// Somebody else's move is no reason to wait.
	steps := s.plan(placement.Resize(brokers, partitions, s.copies()), func(p partition) bool { return p.isOn(id) || !p.moving })
	return steps, steps.check(s)
}

// unregister returns once the broker is no longer listed, or false if it has been given replicas again.
func (a *Admin) unregister(ctx context.Context, id int32) (removed bool, err error) {
	accepted, refusedAt := false, time.Time{}
	err = a.watch(ctx, func(s *state) error {
		_, listed := s.member(id)
		if removed = !listed; removed || !accepted && s.hasReplicasOn(id) {
			return nil
		}
		if !accepted {
			request := kmsg.NewPtrUnregisterBrokerRequest()
			request.BrokerID = id
			response, err := request.RequestWith(ctx, a)
			if err != nil {
				return err
			}
			err = refusal(response.ErrorCode, response.ErrorMessage)
			if errors.Is(err, kerr.InvalidRequest) && refusedAt.IsZero() {
				refusedAt = time.Now()
			}
			switch {
			case errors.Is(err, kerr.InvalidRequest) && time.Since(refusedAt) < refusalGrace:
				return pending{error: err}
			case err != nil && !errors.Is(err, kerr.BrokerIDNotRegistered):
				return err
			}
			accepted = true
		}
		// The broker that is asked may be the removed one, which hears of nothing any more.
		return pending{fmt.Errorf("broker %d is still listed", id), true}
	})
	return removed, err
}
