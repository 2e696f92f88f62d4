// Package liveness decides, for the controller, which brokers to fence and which to take back. It
// touches no disk, network or clock, and takes no lock.
package liveness

import (
	"time"

	"github.com/millrace/millrace/broker/internal/metadata"
)

// HeartbeatEvery is how often a broker reports to the controller.
const HeartbeatEvery = 200 * time.Millisecond

// suspectAfter is the silence after which the controller dials a broker, to learn if it is gone.
const suspectAfter = 2 * HeartbeatEvery

// Monitor is one controller's knowledge, which it does not hand on.
type Monitor struct {
	timeout  time.Duration
	sessions map[int32]*session
}

type session struct {
	epoch   int64
	fenced  bool
	heardAt time.Time // zero if the broker is known to be down
	wanted  uint64    // the index that its next heartbeat must show
}

// New returns a monitor that fences a broker after it has been silent for timeout.
func New(timeout time.Duration) *Monitor { return &Monitor{timeout, map[int32]*session{}} }

// of gives a broker that has just registered, or that a new controller finds unfenced, a full timeout.
func (m *Monitor) of(b metadata.Broker, im *metadata.Image, now time.Time) *session {
	s := m.sessions[b.ID]
	if s == nil || s.epoch != b.Epoch {
		s = &session{epoch: b.Epoch, heardAt: now}
		m.sessions[b.ID] = s
	}
	if b.Fenced && !s.fenced {
		s.heardAt, s.wanted = time.Time{}, im.Index
	}
	s.fenced = b.Fenced
	return s
}

func (m *Monitor) find(from metadata.Session, im *metadata.Image, now time.Time) *session {
	if b, ok := im.Brokers[from.ID]; ok && b.Epoch == from.Epoch {
		return m.of(b, im, now)
	}
	return nil
}

// Heard takes a heartbeat of a broker that has applied the metadata up to index. It counts only if
// the broker has all that there was at its last, since one that misses changes is of no use.
func (m *Monitor) Heard(from metadata.Session, index uint64, im *metadata.Image, now time.Time) {
	if s := m.find(from, im, now); s != nil && index >= s.wanted {
		s.heardAt, s.wanted = now, im.Index
	}
}

// SilentSince takes note that a broker has not been heard of since then. The zero time says that it
// is down: its host refused a connection.
func (m *Monitor) SilentSince(from metadata.Session, since time.Time, im *metadata.Image, now time.Time) {
	if s := m.find(from, im, now); s != nil {
		s.heardAt = since
	}
}

// Due returns the commands to propose now, and the brokers that are worth dialling.
func (m *Monitor) Due(im *metadata.Image, now time.Time) (commands []metadata.Command, suspects []metadata.Session) {
	for _, id := range im.BrokerIDs() {
		b := im.Brokers[id]
		name := metadata.Session{ID: id, Epoch: b.Epoch}
		switch silence := now.Sub(m.of(b, im, now).heardAt); {
		case b.Fenced && !b.Stopping && silence <= suspectAfter:
			commands = append(commands, metadata.Command{UnfenceBroker: &name})
		case b.Fenced:
		case silence > m.timeout:
			commands = append(commands, metadata.Command{FenceBroker: &name})
		case silence > suspectAfter:
			suspects = append(suspects, name)
		}
	}
	return commands, suspects
}
