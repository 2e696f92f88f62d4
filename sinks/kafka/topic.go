package kafka

import (
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/sinks/internal/backlog"
)

const (
	// creationGrace is how long a topic may be refused, while it is created, before that is news.
	creationGrace = time.Second
	// idleRefreshes is for how many refreshes a topic without events counts towards max_topics.
	idleRefreshes = 5
)

// topic is where one topic's records are. Oldest first, they are in the partitions' chunks, in files, and in waiting.
type topic struct {
	name       string
	active     bool // it is in the producer's list
	usedAt     time.Time
	partitions []*partition // may be longer than the topic, if that was made anew
	width      int          // its number of partitions; zero until a lookup has found it
	turn       int          // the partition that keyless records now go to

	ready      bool // the last lookup found it, and nothing has put that in doubt
	stale      bool // a lookup is due, though records go on
	lookedUpAt time.Time
	retryAt    time.Time // of the lookup, while it is not ready
	backOff    *backoff.ExponentialBackOff

	refusedSince time.Time // zero once it has caught up
	refused      bool      // that is why it is not ready
	untold       error     // a lookup's refusal that was no news yet

	waiting      []run
	waitingSince time.Time
	files        []backlog.File
	loaded       *parcel // the first file's events, while they are being sent
	parking      bool    // files are being written
	examined     bool    // the first file's events are known to name this topic under the present settings
}

// activate returns a topic, which is about to have something to do.
func (p *producer) activate(name string) *topic {
	t := p.topics[name]
	if t == nil {
		t = &topic{name: name, backOff: retry.NewBackOff(), usedAt: time.Now()}
		p.topics[name] = t
	}
	if !t.active {
		t.active, p.active = true, append(p.active, t)
	}
	return t
}

func (t *topic) busy() bool {
	return len(t.waiting) > 0 || t.backlogged() || t.stale || slices.ContainsFunc(t.partitions, (*partition).busy)
}

func (p *partition) busy() bool { return len(p.queue) > 0 }

func (t *topic) backlogged() bool { return len(t.files) > 0 || t.parking }

// nextTurn moves keyless records on to the next partition, passing over those in trouble.
func (t *topic) nextTurn() int {
	for range t.width {
		t.turn = (t.turn + 1) % t.width
		if next := t.partitions[t.turn]; next.leader != "" && !next.failing {
			break
		}
	}
	return t.turn
}

func (t *topic) lookingUp() string { return "looking up topic " + t.name }

func (t *topic) sending() string { return "sending to topic " + t.name }

func (p *partition) sending() string {
	return fmt.Sprintf("sending to partition %d of %s", p.id, p.topic.name)
}

// refuse holds a topic back for a growing while, and until it has been looked up again.
func (p *producer) refuse(t *topic, activity string, err error, now time.Time) {
	if t.refusedSince.IsZero() {
		t.refusedSince = now
	}
	if t.ready || !t.retryAt.After(now) {
		t.retryAt = now.Add(t.backOff.NextBackOff())
	}
	t.ready, t.refused, t.untold = false, true, nil
	switch {
	case activity == t.lookingUp() && creating(err) && now.Sub(t.refusedSince) < creationGrace:
		t.untold = err
	case t == p.fixed:
		p.troubles.fail(activity, err)
	default:
		p.troubles.report(activity, err)
	}
}

// refreshTopics looks for new partitions: now where a topic is in use, and otherwise when it next is.
func (p *producer) refreshTopics() {
	for name, t := range p.topics {
		switch idle := time.Since(t.usedAt); {
		case t.active || idle < p.refreshEvery:
			p.activate(name).stale = t.ready
		case idle < idleRefreshes*p.refreshEvery:
			t.ready = false
		case p.txn != nil:
			// Within an epoch, its sequences could not start again.
			t.ready, p.txn.outgrown = false, true
		default:
			delete(p.topics, name)
			p.troubles.report(t.lookingUp(), nil)
			p.troubles.report(t.sending(), nil)
		}
	}
}
