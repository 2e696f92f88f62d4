package txn

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/partition"
)

func TestLongIDsAndLargeTransactionsRunOutOfRoomUntilTheyEnd(t *testing.T) {
	table, producer := NewTable(map[string]*Status{}, 1000), Producer{}
	saved := func(err error) error {
		for _, save := range table.TakeSaves() {
			table.Saved(save)
		}
		return err
	}
	name := func(n int) string { return fmt.Sprintf("%032000d", n) }
	const fitting = minRoomBytes * 3 / 4 / 32_000
	for n := range fitting + 1 {
		_, err := table.Init(name(n), Claim{Current: Nobody, Unused: new(int64(0))}, 0)
		if errors.Is(saved(err), kerr.PolicyViolation) != (n == fitting) {
			t.Fatalf("id %d: %v", n, err)
		}
	}
	many := make([]partition.Name, 5000)
	for i := range many {
		many[i].Index = int32(i)
	}
	if err := saved(table.Add(name(0), producer, many, 0)); err != nil {
		t.Fatal(err)
	}
	if err := saved(table.Add(name(1), producer, many, 0)); !errors.Is(err, kerr.PolicyViolation) {
		t.Fatalf("a second large transaction: %v", err)
	}
	if err := saved(table.End(name(0), producer, true, 0)); err != nil {
		t.Fatal(err)
	}
	table.Ended(table.TakeEndings()[0], 0)
	table.Expire(1)
	if _ = saved(nil); table.bytes != 0 {
		t.Fatalf("%d bytes are taken by no id", table.bytes)
	}
}
