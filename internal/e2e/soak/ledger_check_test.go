//go:build linux

package soak

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestLedgerFindsLossRepeatsAndGarbling(t *testing.T) {
	lines := func(numbers ...int) (texts []string) {
		for _, number := range numbers {
			texts = append(texts, line("app", number))
		}
		return texts
	}
	for name, c := range map[string]struct {
		read        []string
		exactlyOnce bool
		finding     string
	}{
		"all, in any order":        {lines(3, 0, 2, 1), true, ""},
		"nothing":                  {nil, false, "[{0 4}]"},
		"without the first":        {lines(1, 2, 3), false, "[{0 1}]"},
		"without the last":         {lines(0, 1, 2), false, "[{3 4}]"},
		"repeats in a gap's place": {lines(0, 0, 3, 3), false, "[{1 3}]"},
		"another stream's line":    {append(lines(0, 1, 2), line("web", 3)), false, "[{3 4}]"},
		"a repeat, at least once":  {lines(0, 1, 1, 2, 3), false, ""},
		"a repeat, exactly once":   {lines(0, 1, 1, 2, 3), true, "stored again"},
		"a line never written":     {lines(0, 1, 2, 3, 4), false, "wrote 4 lines"},
		"a line cut short":         {append(lines(0, 1, 2, 3), line("app", 3)[:20]), false, "garbled"},
	} {
		l := newLedger()
		for range 2 { // to read an offset again is no repeat
			for offset, text := range c.read {
				l.note(partition{}, int64(offset), text)
			}
		}
		err := l.audit("app", 4, c.exactlyOnce)
		if (err == nil) != (c.finding == "") || err != nil && !strings.Contains(err.Error(), c.finding) {
			t.Errorf("%s: got %v, want %q", name, err, c.finding)
		}
	}
}

func TestLedgerComparesARereadWithTheFirstReading(t *testing.T) {
	const start = recentOffsets - 1 // so that the ring wraps
	for offset, same := range map[int64]bool{start: true, start + 1: false /* was passed over */, start + 2: false} {
		l := newLedger()
		l.note(partition{}, start, line("app", 0))
		l.note(partition{}, start+2, line("app", 1))
		l.note(partition{}, offset, line("app", 0))
		if err := l.audit("app", 2, true); (err == nil) != same {
			t.Errorf("the first line again, at offset %d: got %v", offset, err)
		}
	}
}

func TestNumbersShrinkToOneSpanAsGapsClose(t *testing.T) {
	const count = 1000
	var set numbers
	for _, number := range rand.New(rand.NewPCG(1, 0)).Perm(count) {
		if first, second := set.add(number), set.add(number); !first || second {
			t.Fatalf("adding %d twice gave %t and %t", number, first, second)
		}
	}
	if !slices.Equal(set, numbers{{0, count}}) {
		t.Errorf("got %v, want one span", set)
	}
}

func TestTableFindsStaleMissingAndRevivedKeys(t *testing.T) {
	want := table{"b": "1"}
	want.apply([]byte("a"), []byte("2"))
	want.apply([]byte("b"), nil)
	if err := (table{"a": "2"}).differsFrom(want); err != nil {
		t.Error(err)
	}
	for _, wrong := range []table{{"a": "1"}, {}, {"a": "2", "b": "1"}} {
		if wrong.differsFrom(want) == nil {
			t.Errorf("%v passes for %v", wrong, want)
		}
	}
}
