package cluster

import (
	"context"
	"fmt"
)

// Wait returns once the members are up and every replica is in sync. It outwaits a cluster that is not there yet.
func (a *Admin) Wait(ctx context.Context, r Request) error {
	a.patient = true
	return a.watch(ctx, func(s *state) error {
		if err := s.whole(r.Members); err != nil {
			return err
		}
		// A member that has just died is still listed, and one that has just joined may know less than the others.
		for _, m := range s.up() {
			if err := a.confirm(ctx, m, r.Members); err != nil {
				return pendingf("asking broker %d: %w", m.ID, err)
			}
		}
		_, err := fmt.Fprintf(a.out, "Up: %s. In sync: %s.\n", count(len(s.up()), "member"), count(len(s.partitions), "partition"))
		return err
	})
}

// at returns an Admin that asks one member first, and the caller closes.
func (a *Admin) at(m member) *Admin {
	return &Admin{target: a.target, out: a.out, log: a.log, addrs: []string{m.Address}}
}

func (a *Admin) confirm(ctx context.Context, m member, members int) error {
	other := a.at(m)
	defer other.Close()
	s, err := other.survey(ctx)
	if err != nil {
		return err
	}
	return s.whole(members)
}

// whole says what is missing before so many members, or all for 0, are up and in sync.
func (s *state) whole(members int) error {
	behind := filter(s.partitions, func(p partition) bool { return p.offline() || len(p.ISR) < len(p.Replicas) })
	switch down := s.down(); {
	case s.controller == none:
		return errNoController
	case len(down) > 0 && (members == 0 || len(s.up()) < members):
		return pendingf("%s", areDown(down))
	case len(s.up()) < members:
		return pendingf("%d of %d members have joined", len(s.up()), members)
	case len(behind) > 0:
		return pendingf("not in sync: %s", some(behind))
	}
	return nil
}
