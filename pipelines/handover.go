package pipelines

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/pipelines/component"
)

const (
	// reloadPatience bounds each wait of a reload for events to move on.
	reloadPatience = 5 * time.Second
	reloadPoll     = 5 * time.Millisecond
)

// await polls until nothing is missing, or that is hopeless, or time is up, and returns what is missing then.
func (h *handover) await(missing func() (hopeless bool, err error)) error {
	for deadline := time.Now().Add(reloadPatience); ; {
		hopeless, err := missing()
		if err == nil {
			return nil
		}
		if hopeless || !time.Now().Before(deadline) {
			return errors.Join(err, h.troubles())
		}
		select {
		case <-time.After(reloadPoll):
		case <-h.reading.Done():
			return errors.New("the agent is stopping")
		}
	}
}

func (s *source) isEphemeral() bool {
	_, is := s.settings.(component.Ephemeral)
	return is
}

func (h *handover) feedsLeavingChannel(s *source) bool {
	return len(h.leaving.channels) > 0 && s.out.gate.hasStragglers() ||
		slices.ContainsFunc(s.out.wiring.Load().channels, func(c *channel) bool { return h.leaving.channels[c.name] != nil })
}

// feedsExactLane reports whether a source does so now, or will.
func (h *handover) feedsExactLane(s *source) bool {
	return slices.ContainsFunc([]*Pipeline{h.old.plan, h.next.plan}, func(plan *Pipeline) bool {
		p := successor(plan.sources, s.part)
		return p != nil && plan.feedsExactLane(p)
	})
}

// awaitHeldFiles keeps a source open while only its handles lead to some lines.
func (h *handover) awaitHeldFiles() error {
	return h.await(func() (bool, error) {
		for _, s := range inOrder(h.old.plan.sources, h.leaving.sources) {
			for _, f := range h.board.Files(s.name) {
				if (f.State == "deleted" || f.State == "moved") && f.Acknowledged < f.Written {
					return s.isHeldUp(), fmt.Errorf("%s would have to stop, and could not find again %d bytes of the %s file %q; "+
						"mend its sink or enlarge its channel first, and change the source with a later reload", s.id(), f.Written-f.Acknowledged, f.State, f.Path)
				}
			}
		}
		return false, nil
	})
}

// pause holds back all that feeds a leaving channel, and those of the leaving sources that must not be cut off in
// the middle of a batch. It returns once what they had begun to emit is in the channels.
func (h *handover) pause(leaving []*source) error {
	gates := map[string]*gate{}
	for _, s := range h.back.sources {
		if h.feedsLeavingChannel(s) || slices.Contains(leaving, s) && (s.isEphemeral() || h.feedsExactLane(s)) {
			gates[s.id()] = s.out.gate
		}
	}
	if len(h.leaving.channels) > 0 {
		gates["a replay of dead letters"] = h.replayer.out.gate
	}
	for _, g := range gates {
		g.pause()
	}
	return h.await(func() (_ bool, err error) {
		for who, g := range gates {
			if !g.isEmpty() {
				err = errors.Join(err, fmt.Errorf("%s has events that neither a channel nor the dead-letter store can take just now", who))
			}
		}
		return false, err
	})
}

// awaitChannels waits until closing the leaving channels loses nothing, and closing these sources repeats nothing
// that was promised exactly once.
func (h *handover) awaitChannels(sources []*source) error {
	return h.await(func() (hopeless bool, err error) {
		for _, c := range inOrder(h.old.plan.channels, h.leaving.channels) {
			if !h.next.plan.inheritsFiles(c.part) && !c.isDrained() {
				return c.team.isFailing(), fmt.Errorf("%s would have to close, and holds undelivered events; "+
					"keep it and a sink until they are delivered, and change it with a later reload", c.id())
			}
			if c.unsafe.Load() > 0 {
				return false, fmt.Errorf("%s would have to close, and holds events that are not yet on disk", c.id())
			}
		}
		for _, s := range sources {
			if h.feedsExactLane(s) && !s.out.isSettled() {
				return s.out.wiring.Load().isStuck(), fmt.Errorf("%s would have to stop with events that are not safe in all of its channels, and "+
					"could then not keep to exactly once; mend the sinks first, and change the source with a later reload", s.id())
			}
		}
		return false, nil
	})
}

func (c *channel) isDrained() bool {
	ctx, cancel := context.WithTimeout(context.Background(), reloadPoll)
	defer cancel()
	return c.component.Drain(ctx) == nil
}

// isStuck reports whether a channel has batches that won't be safe before a failing sink is mended.
func (w *wiring) isStuck() bool {
	return slices.ContainsFunc(w.channels, func(c *channel) bool {
		_, keeps := c.settings.(component.Keeper)
		return !keeps && c.unsafe.Load() > 0 && c.team.isFailing()
	})
}

// isHeldUp reports whether the source can't get to the end of its input before a failing sink is mended.
func (s *source) isHeldUp() bool {
	w := s.out.wiring.Load()
	_, stalled := s.meter.puts.state()
	return w.isStuck() || stalled && slices.ContainsFunc(w.channels, func(c *channel) bool { return c.team.isFailing() })
}

// stopSources lets their last events into the channels, however full, and gives the sinks time to make them safe.
func (h *handover) stopSources(sources []*source) {
	for _, s := range sources {
		h.borrow(s)
		s.out.gate.rush()
		s.cancel(errReloaded)
	}
	for _, s := range sources {
		h.awaitEnd(s.id(), s.task)
		h.stopped = append(h.stopped, s)
		delete(h.back.sources, s.name)
		delete(h.back.shapers, s.name)
	}
	_ = h.await(func() (bool, error) { // closeSources tells of those that are left
		if slices.ContainsFunc(sources, func(s *source) bool { return s.mayRepeat() && !s.out.wiring.Load().isStuck() }) {
			return false, errors.New("commits are outstanding")
		}
		return false, nil
	})
}

func (s *source) mayRepeat() bool { return !s.isEphemeral() && !s.out.isSettled() }

func (h *handover) closeSources() (err error) {
	for _, s := range h.stopped {
		if s.out.detach(); s.mayRepeat() {
			s.log.Warn("stopped with events that are not yet delivered; they stay in their channels, and may also be read again")
		}
		err = errors.Join(err, s.blame(s.component.Close()))
	}
	h.stopped = nil
	return err
}

// stopSinks lets those that are well finish what they hold, so that it is not sent twice. The others hand it back.
func (h *handover) stopSinks() (err error) {
	sinks := inOrder(h.old.plan.sinks, h.leaving.sinks)
	for _, m := range sinks {
		m.team.update(func() { m.leaving = true })
		m.startDraining()
	}
	_ = h.await(func() (bool, error) {
		if slices.ContainsFunc(sinks, func(m *member) bool { return m.isBusy() && m.status.FailingSince().IsZero() }) {
			return false, errors.New("deliveries are outstanding")
		}
		return false, nil
	})
	for _, m := range sinks {
		m.cancel(errReloaded)
	}
	for _, m := range sinks {
		h.awaitEnd(m.id(), m.task)
		delete(h.back.sinks, m.name)
		if h.leavesInDoubt(m) {
			err = errors.Join(err, fmt.Errorf("%s has an unfinished transaction, whose outcome only a sink of that name with exactly once can learn; "+
				"keep its name, channel and delivery until it has delivered again", m.id()))
		}
	}
	return err
}

func (h *handover) leavesInDoubt(m *member) bool {
	if next := successor(h.next.plan.sinks, m.part); !isExact(m.part) || next != nil && isExact(next) && next.channels[0] == m.channels[0] {
		return false
	}
	return m.team.hasReturned() && !m.team.channel.isDrained()
}

func (h *handover) closeChannels() (err error) {
	for _, c := range inOrder(h.old.plan.channels, h.leaving.channels) {
		err = errors.Join(err, c.blame(c.component.Close()))
		delete(h.back.channels, c.name)
	}
	return err
}

// awaitEnd has no limit, since neither a successor nor the way back may share a running component's state.
func (h *handover) awaitEnd(id string, t task) {
	select {
	case <-t.done:
	case <-time.After(closeTimeout):
		h.options.Log.Warn("the reload is waiting for a block to stop", "block", id)
		<-t.done
	}
}
