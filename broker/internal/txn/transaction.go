package txn

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/partition"
)

// heldBy refuses any producer but the one that has the id.
func (t *Table) heldBy(id string, p Producer) (*Status, error) {
	s := t.ids[id]
	switch {
	case s == nil || s.Producer.ID != p.ID:
		return nil, kerr.InvalidProducerIDMapping
	case s.Producer.Epoch != p.Epoch || p.Epoch == fencingEpoch:
		return nil, kerr.ProducerFenced
	}
	return s, nil
}

// Add makes partitions part of the producer's transaction, which begins with the first.
func (t *Table) Add(id string, p Producer, names []partition.Name, nowMs int64) error {
	s, err := t.heldBy(id, p)
	switch {
	case t.saving[id] || err == nil && s.isEnding():
		return kerr.ConcurrentTransactions
	case err != nil:
		return err
	}
	next := *s
	next.Partitions = slices.Concat(s.Partitions, names)
	slices.SortFunc(next.Partitions, compareNames)
	if next.Partitions = slices.Compact(next.Partitions); len(next.Partitions) == len(s.Partitions) {
		return nil
	}
	if err := t.checkRoom(id, &next); err != nil {
		return err
	}
	if s.State != Ongoing {
		next.State, next.StartedMs = Ongoing, nowMs
	}
	next.BumpedFrom, next.UpdatedMs = Nobody, nowMs
	t.propose(id, &next)
	return nil
}

// End commits or aborts the producer's transaction. It may be repeated until the next one begins.
func (t *Table) End(id string, p Producer, commit bool, nowMs int64) error {
	prepared, complete := PrepareAbort, CompleteAbort
	if commit {
		prepared, complete = PrepareCommit, CompleteCommit
	}
	s, err := t.heldBy(id, p)
	switch {
	case t.saving[id]:
		return kerr.ConcurrentTransactions
	case err != nil:
		return err
	case s.State == prepared || s.State == complete:
		return nil
	case s.State != Ongoing:
		return kerr.InvalidTxnState
	}
	next := *s
	next.State, next.UpdatedMs = prepared, nowMs
	t.propose(id, &next)
	return nil
}

// Verify returns nil if a marker is yet to be sent to the partition for the producer's transaction.
func (t *Table) Verify(id string, p Producer, name partition.Name) error {
	s, err := t.heldBy(id, p)
	switch {
	case err == nil && s.State == Ongoing && s.has(name):
		return nil
	case t.saving[id]:
		return kerr.ConcurrentTransactions
	case err != nil:
		return err
	}
	return kerr.InvalidTxnState
}

// AbortOverdue fences the producers whose transactions have outlasted their timeouts, and returns the ids.
func (t *Table) AbortOverdue(nowMs int64) (ids []string) {
	for _, id := range slices.Sorted(maps.Keys(t.ongoing)) {
		if s := t.ids[id]; !t.saving[id] && nowMs-s.StartedMs > int64(s.TimeoutMs) {
			t.fence(id, Nobody, nowMs)
			ids = append(ids, id)
		}
	}
	return ids
}

// Expire forgets the ids that have had no transaction since beforeMs.
func (t *Table) Expire(beforeMs int64) {
	var idle []string
	for id, s := range t.ids {
		if !t.saving[id] && s.State != Ongoing && !s.isEnding() && s.UpdatedMs <= beforeMs {
			idle = append(idle, id)
		}
	}
	slices.Sort(idle)
	for _, id := range idle {
		t.propose(id, nil)
	}
}
