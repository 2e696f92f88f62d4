package txn

import (
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// fencingEpoch is given to no producer, so that the last one can still be fenced.
const fencingEpoch = math.MaxInt16

// ErrNeedsProducerID asks for the same Claim with an Unused id.
var ErrNeedsProducerID = errors.New("a new producer id is needed")

// Claim is a producer's request for a transactional id.
type Claim struct {
	Current   Producer // Nobody, unless the producer that has the id wants its next epoch
	TimeoutMs int32
	Unused    *int64 // a producer id that was never given out
}

// Init gives an id to a producer, under an epoch that fences all before it. It first aborts an open
// transaction, and until that has ended answers CONCURRENT_TRANSACTIONS.
func (t *Table) Init(id string, c Claim, nowMs int64) (Producer, error) {
	s := t.ids[id]
	again := s != nil && c.Current != Nobody && c.Current == s.BumpedFrom
	switch {
	case t.saving[id]:
		return Nobody, kerr.ConcurrentTransactions
	case s == nil && len(t.ids)+t.arrived >= t.maxIDs:
		return Nobody, refusal.New(kerr.PolicyViolation, "a partition of the state topic holds at most %d transactional ids", t.maxIDs)
	case s == nil:
		if err := t.checkRoom(id, new(Status)); err != nil {
			return Nobody, err
		}
		return t.renew(id, c, nowMs)
	case c.Current != Nobody && c.Current != s.Producer && !again:
		return Nobody, kerr.ProducerFenced
	case s.isEnding():
		return Nobody, kerr.ConcurrentTransactions
	case s.State == Ongoing:
		t.fence(id, c.Current, nowMs)
		return Nobody, kerr.ConcurrentTransactions
	case again && s.Producer.Epoch < fencingEpoch:
		return s.Producer, nil
	case s.Producer.Epoch >= fencingEpoch-1:
		return t.renew(id, c, nowMs)
	}
	return t.grant(id, Producer{s.Producer.ID, s.Producer.Epoch + 1}, c, nowMs), nil
}

func (t *Table) renew(id string, c Claim, nowMs int64) (Producer, error) {
	if c.Unused == nil {
		return Nobody, ErrNeedsProducerID
	}
	return t.grant(id, Producer{ID: *c.Unused}, c, nowMs), nil
}

func (t *Table) grant(id string, p Producer, c Claim, nowMs int64) Producer {
	t.propose(id, &Status{Producer: p, BumpedFrom: c.Current, State: Empty, TimeoutMs: c.TimeoutMs, StartedMs: NoStart, UpdatedMs: nowMs})
	return p
}

// fence aborts under the next epoch, which the markers carry to the partitions.
func (t *Table) fence(id string, askedBy Producer, nowMs int64) {
	next := *t.ids[id]
	next.Producer.Epoch++
	next.State, next.BumpedFrom, next.UpdatedMs = PrepareAbort, askedBy, nowMs
	t.propose(id, &next)
}
