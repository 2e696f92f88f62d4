package partition

import (
	"errors"
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/batchtest"
)

func TestOnlyAProducersNextSequenceNumberIsTaken(t *testing.T) {
	s := New()
	for _, step := range []struct {
		why      string
		epoch    int16
		sequence int32
		want     error
	}{
		{"an unknown producer starts anywhere", 1, math.MaxInt32 - 2, nil},
		{"a gap", 1, 0, kerr.OutOfOrderSequenceNumber},
		{"the batch that wraps", 1, math.MaxInt32, nil},
		{"the batch after it", 1, 1, nil},
		{"a new epoch that goes on counting", 2, 3, kerr.OutOfOrderSequenceNumber},
		{"a new epoch from 0", 2, 0, nil},
		{"the old epoch", 1, 3, kerr.InvalidProducerEpoch},
	} {
		b := batchtest.New(0, "a", "b").From(1, step.epoch, step.sequence).Bytes()
		if _, repeat, err := s.Admit(b, 0); repeat || !errors.Is(err, step.want) {
			t.Fatalf("%s: repeat %t, error %v, want %v", step.why, repeat, err, step.want)
		}
		if step.want == nil {
			s.Appended(b, 0)
		}
	}
}

func TestAnExpiredProducerMayGoOnAnywhere(t *testing.T) {
	s := New()
	s.Appended(single(1, 0), 1000)
	s.ExpireProducers(999)
	if _, _, err := s.Admit(single(1, 9), 0); !errors.Is(err, kerr.OutOfOrderSequenceNumber) {
		t.Fatalf("before it expired: %v", err)
	}
	s.ExpireProducers(1000)
	if _, _, err := s.Admit(single(1, 9), 0); err != nil {
		t.Fatal(err)
	}
}

func TestARefusalHoldsBackOnlyItsOwnProducerAndNotForEver(t *testing.T) {
	var r Refusals
	r.Note(Name{}, single(1, 3), 0)
	r.Note(Name{}, single(1, 4), 0)
	if err := errors.Join(
		r.Check(Name{}, New(), single(1, 3), 0), r.Check(Name{}, New(), single(2, 4), 0), r.Check(Name{Index: 1}, New(), single(1, 4), 0),
	); err != nil {
		t.Fatal(err)
	}
	if err := r.Check(Name{}, New(), single(1, 4), refusalMs); !errors.Is(err, kerr.OutOfOrderSequenceNumber) {
		t.Fatalf("the batch behind a refused one got %v", err)
	}
	if err := r.Check(Name{}, New(), single(1, 4), 2*refusalMs); err != nil {
		t.Fatal(err)
	}
}

func TestARefusalHoldsBackTheBatchAfterTheSequenceWraps(t *testing.T) {
	var r Refusals
	r.Note(Name{}, single(1, math.MaxInt32), 0)
	r.Note(Name{}, single(1, 0), 0)
	if err := r.Check(Name{}, New(), single(1, 0), 0); !errors.Is(err, kerr.OutOfOrderSequenceNumber) {
		t.Errorf("the batch behind a refused one got %v", err)
	}
	if err := r.Check(Name{}, New(), single(1, math.MaxInt32), 0); err != nil {
		t.Error(err)
	}
}
