package main

import (
	"fmt"
	"slices"
	"time"
)

// A write is one record's fate. Until it is answered, it is neither acknowledged nor failed.
type write struct {
	sent, acknowledged time.Time
	failed             bool
}

// A ledger holds one partition's writes in the order sent, which is also that of their answers. A
// write's index is its record's value.
type ledger []write

// since returns the writes that were sent from the given moment on.
func (l ledger) since(moment time.Time) ledger {
	first, _ := slices.BinarySearchFunc(l, moment, func(w write, t time.Time) int { return w.sent.Compare(t) })
	return l[first:]
}

func (l ledger) anyAcknowledged() bool {
	return slices.ContainsFunc(l, func(w write) bool { return !w.acknowledged.IsZero() })
}

func (l ledger) failures() (count int) {
	for _, w := range l {
		if w.failed {
			count++
		}
	}
	return count
}

// longestPause returns the longest stretch between from and to in which no write was acknowledged
// that was sent after from. The time to the first would not do: after SIGTERM a broker may
// acknowledge a few more writes, and only then stall.
func (l ledger) longestPause(from, to time.Time) (longest time.Duration) {
	last := from
	for _, w := range l.since(from) {
		if w.acknowledged.After(last) && !w.acknowledged.After(to) {
			longest, last = max(longest, w.acknowledged.Sub(last)), w.acknowledged
		}
	}
	return max(longest, to.Sub(last))
}

// mustMatch fails unless the stored values hold every acknowledged write, once and in order. A
// write that was not acknowledged may be there or not.
func (l ledger) mustMatch(stored []int) error {
	found := make([]bool, len(l))
	for i, n := range stored {
		switch {
		case n < 0 || n >= len(l):
			return fmt.Errorf("record %d was never sent", n)
		case found[n]:
			return fmt.Errorf("record %d is there twice", n)
		case i > 0 && n < stored[i-1]:
			return fmt.Errorf("record %d comes after record %d", n, stored[i-1])
		}
		found[n] = true
	}
	for n, w := range l {
		if !found[n] && !w.acknowledged.IsZero() {
			return fmt.Errorf("record %d was acknowledged, and is missing", n)
		}
	}
	return nil
}
