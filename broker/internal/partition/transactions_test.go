package partition

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/batchtest"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/settings"
)

func inTransaction(id int64, epoch int16, sequence int32) records.Batch {
	return batchtest.New(0, "x").InTransaction(id, epoch, sequence).Bytes()
}

func marker(id int64, epoch int16, coordinatorEpoch int32) records.Batch {
	return records.Marker{ProducerID: id, ProducerEpoch: epoch, CoordinatorEpoch: coordinatorEpoch}.Batch(0)
}

// confirmed returns the permit for b after a yes from a coordinator of epoch 5, if one is needed.
func confirmed(s *State, b records.Batch) Permit {
	permit, _ := s.Permit(b.ProducerID(), b.ProducerEpoch())
	if permit.Unconfirmed {
		permit.Confirm(5)
	}
	return permit
}

func offer(s *State, b records.Batch, permit Permit) error {
	if err := s.CheckPermit(b, permit); err != nil {
		return err
	}
	_, repeat, err := s.Admit(b, 0)
	if err == nil && !repeat {
		s.Appended(b, 0)
		s.Synced(s.End())
	}
	return err
}

func offerAll(t *testing.T, s *State, batches ...records.Batch) *State {
	t.Helper()
	for _, b := range batches {
		if err := offer(s, b, confirmed(s, b)); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func TestWhatATransactionMayWrite(t *testing.T) {
	type batches = []records.Batch
	for name, c := range map[string]struct {
		before, between batches // the permit is asked for after the first, and used after the second
		b               records.Batch
		want            error
	}{
		"a first write":                        {b: inTransaction(1, 0, 0)},
		"a write that the abort overtakes":     {between: batches{marker(1, 0, 5)}, b: inTransaction(1, 0, 0), want: kerr.InvalidTxnState},
		"a later write that it overtakes":      {batches{inTransaction(1, 0, 0)}, batches{marker(1, 0, 5)}, inTransaction(1, 0, 1), kerr.InvalidTxnState},
		"a write beside another's marker":      {between: batches{marker(2, 0, 5)}, b: inTransaction(1, 0, 0)},
		"the next transaction":                 {before: batches{inTransaction(1, 0, 0), marker(1, 0, 5)}, b: inTransaction(1, 0, 1)},
		"the next with a gap":                  {before: batches{inTransaction(1, 0, 0), marker(1, 0, 5)}, b: inTransaction(1, 0, 2), want: kerr.OutOfOrderSequenceNumber},
		"any sequence after only a marker":     {before: batches{marker(1, 0, 5)}, b: inTransaction(1, 0, 7)},
		"a yes from a deposed coordinator":     {before: batches{marker(1, 0, 6)}, b: inTransaction(1, 0, 0), want: kerr.NotEnoughReplicas},
		"a zombie after its fencing marker":    {before: batches{inTransaction(1, 0, 0), marker(1, 1, 5)}, b: inTransaction(1, 0, 1), want: kerr.InvalidProducerEpoch},
		"its successor":                        {before: batches{inTransaction(1, 0, 0), marker(1, 1, 5)}, b: inTransaction(1, 1, 0)},
		"a new epoch in a hung transaction":    {before: batches{inTransaction(1, 0, 0)}, b: inTransaction(1, 1, 0), want: kerr.InvalidTxnState},
		"a plain batch in an open transaction": {before: batches{inTransaction(1, 0, 0)}, b: single(1, 1), want: kerr.InvalidTxnState},
		"a zombie coordinator's marker":        {before: batches{marker(1, 0, 5), inTransaction(1, 0, 0)}, b: marker(1, 0, 4), want: kerr.TransactionCoordinatorFenced},
		"a marker for an old epoch":            {before: batches{inTransaction(1, 2, 0)}, b: marker(1, 1, 5), want: kerr.InvalidProducerEpoch},
	} {
		// A replica that has restored a snapshot decides the same.
		for _, restored := range []bool{false, true} {
			s := offerAll(t, New(), c.before...)
			if snapshot := s.Snapshot(); restored {
				if s = New(); s.Restore(snapshot) != nil {
					t.Fatal("the snapshot is refused")
				}
			}
			permit := confirmed(s, c.b)
			if err := offer(offerAll(t, s, c.between...), c.b, permit); !errors.Is(err, c.want) {
				t.Errorf("%s (restored: %t): got %v, want %v", name, restored, err, c.want)
			}
		}
	}
}

func TestAPermitNeedsTheCoordinatorTheSameLogAndEvenAForgottenMarker(t *testing.T) {
	s, b := New(), inTransaction(1, 0, 0)
	unconfirmed, _ := s.Permit(1, 0)
	if err := offer(s, b, unconfirmed); !errors.Is(err, kerr.InvalidTxnState) {
		t.Errorf("without the coordinator: %v", err)
	}
	permit := confirmed(s, b)
	if err := offer(New(), b, permit); !kerr.IsRetriable(err) {
		t.Errorf("in a log that was opened anew: %v", err)
	}
	offerAll(t, s, marker(1, 0, 5)).ExpireProducers(1)
	if err := offer(s, b, permit); !errors.Is(err, kerr.InvalidTxnState) {
		t.Errorf("after the marker's producer has expired: %v", err)
	}
}

func TestALateCopyOfAMarkerDoesNotEndTheNextTransaction(t *testing.T) {
	m := records.Marker{ProducerID: 1, CoordinatorEpoch: 5}
	s := offerAll(t, New(), inTransaction(1, 0, 0), m.Batch(0))
	s.Decided(1, 10)
	offerAll(t, s, inTransaction(1, 0, 1))
	if place, repeat := s.Repeats(m, 10); !repeat || place.EndOffset != 2 {
		t.Errorf("the same decision is at %v, and a repeat: %t", place, repeat)
	}
	_, next := s.Repeats(m, 11)
	m.CoordinatorEpoch++
	if _, successors := s.Repeats(m, 3); next || successors {
		t.Error("the next decision, or the next coordinator's, is taken for a repeat")
	}
}

func TestAnOpenTransactionOutlastsExpiryEvictionAndRetention(t *testing.T) {
	s := offerAll(t, New(), single(1, 0), inTransaction(0, 0, 0))
	for id := range int64(MaxProducers) {
		offerAll(t, s, single(id+2, 0))
	}
	s.ExpireProducers(1)
	s.Commit(s.End())
	if all := s.Producers(); len(all) != 1 || all[0].FirstOffset != 1 || s.Stable() != 1 {
		t.Errorf("the stable offset is %d, with the producers %v", s.Stable(), all)
	}
	s.DeleteBefore(3)
	segments := []Segment{{BaseOffset: 0, EndOffset: 1}, {BaseOffset: 1, EndOffset: 3}, {BaseOffset: 3, EndOffset: s.End()}}
	if expired := s.Expired(segments, new(settings.Topic), 1); expired != 1 || s.Stable() != 3 {
		t.Errorf("after a deletion, %d segments expire, and the stable offset is %d", expired, s.Stable())
	}
}

func TestOpenTransactionsHaveALimit(t *testing.T) {
	s := New()
	for id := range int64(MaxOpenTransactions) {
		offerAll(t, s, inTransaction(id, 0, 0))
	}
	b := inTransaction(MaxOpenTransactions, 0, 0)
	if err := offer(s, b, confirmed(s, b)); !errors.Is(err, kerr.PolicyViolation) {
		t.Errorf("one more: %v", err)
	}
	offerAll(t, s, inTransaction(0, 0, 1), marker(0, 0, 5), b)
}
