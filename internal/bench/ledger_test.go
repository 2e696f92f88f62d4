package main

import (
	"testing"
	"time"
)

func atSecond(n int) time.Time { return time.Unix(int64(n), 0) }

func acknowledged(sent, answered int) write {
	return write{sent: atSecond(sent), acknowledged: atSecond(answered)}
}

func TestLongestPause(t *testing.T) {
	const from, to = 10, 20
	for name, c := range map[string]struct {
		writes ledger
		want   time.Duration
	}{
		"a stall at once":               {ledger{acknowledged(10, 17), acknowledged(11, 19)}, 7},
		"a stall after a quick answer":  {ledger{acknowledged(10, 11), acknowledged(11, 19)}, 8},
		"a stall that has not ended":    {ledger{acknowledged(10, 11), {sent: atSecond(11)}}, 9},
		"an answer to an earlier write": {ledger{acknowledged(9, 14), acknowledged(10, 18)}, 8},
		"an answer after the end":       {ledger{acknowledged(10, 14), acknowledged(11, 30)}, 6},
		"a failure":                     {ledger{{sent: atSecond(10), failed: true}, acknowledged(15, 16)}, 6},
		"no writes":                     {nil, 10},
	} {
		if got := c.writes.longestPause(atSecond(from), atSecond(to)); got != c.want*time.Second {
			t.Errorf("%s: the longest pause is %s, want %s", name, got, c.want*time.Second)
		}
	}
}

func TestLedgerFindsWhatIsWrongWithAPartition(t *testing.T) {
	writes := ledger{acknowledged(1, 2), {sent: atSecond(2), failed: true}, acknowledged(3, 4)}
	for _, c := range []struct {
		stored []int
		want   string
	}{
		{[]int{0, 1, 2}, ""},
		{[]int{0, 2}, ""},
		{[]int{0, 1}, "record 2 was acknowledged, and is missing"},
		{[]int{0, 1, 1, 2}, "record 1 is there twice"},
		{[]int{2, 0}, "record 0 comes after record 2"},
		{[]int{0, 2, 3}, "record 3 was never sent"},
	} {
		got := ""
		if err := writes.mustMatch(c.stored); err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%v: got %q, want %q", c.stored, got, c.want)
		}
	}
}
