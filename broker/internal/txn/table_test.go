package txn

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// settled does all the table's work, and returns the table that the next coordinator would have.
func settled(t *testing.T, table *Table) *Table {
	t.Helper()
	for work := true; work; {
		saves, endings := table.TakeSaves(), table.TakeEndings()
		for _, save := range saves {
			table.Saved(save)
		}
		for _, ending := range endings {
			table.Ended(ending, 0)
		}
		work = len(saves)+len(endings) > 0
	}
	saved := map[string]*Status{}
	for id, status := range table.All() {
		expect(t, "the replay", Replay(saved, Save{ID: id, Status: status}.Record()), nil)
	}
	return NewTable(saved, table.maxIDs)
}

func expect(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func expectGrant(t *testing.T, table *Table, current, want Producer) {
	t.Helper()
	if got, err := table.Init("id", Claim{Current: current, TimeoutMs: timeoutMs, Unused: new(int64(9))}, 0); got != want || err != nil {
		t.Fatalf("%v was given %v, %v; want %v", current, got, err, want)
	}
}

func holding(p Producer) *Table {
	return NewTable(map[string]*Status{"id": {Producer: p, BumpedFrom: Nobody, TimeoutMs: timeoutMs}}, 2)
}

func TestABumpCanBeRepeatedAtTheNextCoordinator(t *testing.T) {
	for from, to := range map[Producer]Producer{{1, 5}: {1, 6}, {1, fencingEpoch - 1}: {9, 0}} {
		table := holding(from)
		expectGrant(t, table, from, to)
		table = settled(t, table)
		expectGrant(t, table, from, to)
		expectGrant(t, table, Nobody, Producer{to.ID, to.Epoch + 1})
		_, err := settled(t, table).Init("id", Claim{Current: from}, 0)
		expect(t, "the bump after a rival has come", err, kerr.ProducerFenced)
	}
}

func TestAProducerThatBumpsInATransactionAbortsItAndGoesOn(t *testing.T) {
	for from, to := range map[Producer]Producer{{1, 5}: {1, 6}, {1, fencingEpoch - 1}: {9, 0}} {
		table := holding(from)
		expect(t, "adding", table.Add("id", from, names, 0), nil)
		table = settled(t, table)
		_, err := table.Init("id", Claim{Current: Producer{1, 4}}, 0)
		expect(t, "a bump by a fenced producer", err, kerr.ProducerFenced)
		expect(t, "a write after that", table.Verify("id", from, names[0]), nil)
		_, err = table.Init("id", Claim{Current: from}, 0)
		expect(t, "the bump", err, kerr.ConcurrentTransactions)
		if table = settled(t, table); table.Status("id").State != CompleteAbort {
			t.Errorf("the state is %v", table.Status("id").State)
		}
		expectGrant(t, table, from, to)
	}
}

func TestATransactionTimesOutFromItsFirstPartition(t *testing.T) {
	p := Producer{1, 0}
	table := holding(p)
	for i, nowMs := range []int64{100, 900} {
		expect(t, "adding", table.Add("id", p, names[i:i+1], nowMs), nil)
		table = settled(t, table)
	}
	if early, due := table.AbortOverdue(100+timeoutMs), table.AbortOverdue(101+timeoutMs); len(early) != 0 || len(due) != 1 {
		t.Fatalf("aborted %v at the timeout and %v after it", early, due)
	}
	expect(t, "a commit", settled(t, table).End("id", p, true, 0), kerr.ProducerFenced)
}

func TestIDsAreLimitedAndIdleOnesMakeRoom(t *testing.T) {
	table, claim := holding(Producer{1, 0}), Claim{Current: Nobody, Unused: new(int64(2))}
	expect(t, "adding", table.Add("id", Producer{1, 0}, names, 0), nil)
	_, err := table.Init("second", claim, 0)
	expect(t, "the second id", err, nil)
	_, err = table.Init("third", claim, 0)
	expect(t, "the third, while the second is being saved", err, kerr.PolicyViolation)
	table = settled(t, table)
	table.Expire(0)
	if table = settled(t, table); table.Status("id") == nil {
		t.Error("an id expired in a transaction")
	}
	_, err = table.Init("third", claim, 0)
	expect(t, "the third, once the second has expired", err, nil)
}

func TestARecordOfALaterReleaseIsRefused(t *testing.T) {
	record := Save{ID: "id", Status: &Status{}}.Record()
	for _, later := range []kmsg.Record{{Key: append([]byte{0, 1}, record.Key[2:]...)}, {Key: record.Key, Value: append([]byte{0, 2}, record.Value[2:]...)}} {
		if err := Replay(map[string]*Status{}, later); err == nil || !strings.Contains(err.Error(), "a newer release wrote it") {
			t.Errorf("got %v", err)
		}
	}
}
