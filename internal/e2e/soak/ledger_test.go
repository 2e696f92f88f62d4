//go:build linux

package soak

import (
	"fmt"
	"hash/crc32"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"
)

// line returns a stream's line with a number, from 0. Every byte follows from those two.
func line(stream string, number int) string {
	return fmt.Sprintf("%s %d %s", stream, number, strings.Repeat(string(rune('a'+number%26)), 60+number%101))
}

// span is the numbers from first up to end, which is left out.
type span struct{ first, end int }

// numbers is a set of sorted spans that don't touch. Its memory goes by its gaps, not by its size.
type numbers []span

// add reports whether the number is new.
func (n *numbers) add(number int) bool {
	s := *n
	i := sort.Search(len(s), func(i int) bool { return s[i].end >= number })
	switch {
	case i == len(s) || number < s[i].first-1:
		*n = slices.Insert(s, i, span{number, number + 1})
	case number == s[i].first-1:
		s[i].first--
	case number < s[i].end:
		return false
	case i+1 < len(s) && s[i+1].first == number+1:
		s[i].end = s[i+1].end
		*n = slices.Delete(s, i+1, i+2)
	default:
		s[i].end++
	}
	return true
}

// gaps returns what is missing below a number.
func (n numbers) gaps(below int) (gaps []span) {
	next := 0
	for _, s := range n {
		if end := min(s.first, below); next < end {
			gaps = append(gaps, span{next, end})
		}
		next = s.end
	}
	if next < below {
		gaps = append(gaps, span{next, below})
	}
	return gaps
}

type partition struct {
	topic string
	index int32
}

// recentOffsets are more than retention leaves of a partition, so a group can't go back further.
const recentOffsets = 1 << 18

// ledger is what one group has read. It is safe for concurrent use.
type ledger struct {
	mu      sync.Mutex
	next    map[partition]int64
	hashes  map[partition]*[recentOffsets]uint32 // of what was first read, in a ring by offset
	seen    map[string]numbers                   // by stream
	repeats map[string]int                       // by stream: lines that are stored more than once
	rereads int                                  // records that the group got again, as it does after a commit that failed
	changed int                                  // rereads that differ from what the offset first held
	garbled int
}

func newLedger() *ledger {
	return &ledger{next: map[partition]int64{}, hashes: map[partition]*[recentOffsets]uint32{}, seen: map[string]numbers{}, repeats: map[string]int{}}
}

func (l *ledger) note(p partition, offset int64, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hashes[p] == nil {
		l.hashes[p] = new([recentOffsets]uint32)
	}
	first, hash := &l.hashes[p][offset%recentOffsets], crc32.ChecksumIEEE([]byte(text))
	if offset < l.next[p] {
		if l.rereads++; hash != *first {
			l.changed++
		}
		return
	}
	l.next[p], *first = offset+1, hash
	stream, rest, _ := strings.Cut(text, " ")
	digits, _, _ := strings.Cut(rest, " ")
	number, err := strconv.Atoi(digits)
	if err != nil || number < 0 || text != line(stream, number) {
		l.garbled++
		return
	}
	seen := l.seen[stream]
	if !seen.add(number) {
		l.repeats[stream]++
	}
	l.seen[stream] = seen
}

// lacks returns nil if a stream's first lines have all been read.
func (l *ledger) lacks(stream string, count int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if gaps := l.seen[stream].gaps(count); len(gaps) > 0 {
		return fmt.Errorf("the first %d lines of %s have %d gaps, from %v on", count, stream, len(gaps), gaps[:min(len(gaps), 5)])
	}
	return nil
}

// audit is lacks for a stream that has ended. It also refuses garbling, changes, and repeats if the stream is delivered exactly once.
func (l *ledger) audit(stream string, count int, exactlyOnce bool) error {
	if err := l.lacks(stream, count); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch seen := l.seen[stream]; {
	case !slices.Equal(seen, numbers{{0, count}}):
		return fmt.Errorf("%s wrote %d lines, and %v were read", stream, count, seen)
	case l.garbled > 0:
		return fmt.Errorf("%d records are garbled", l.garbled)
	case l.changed > 0:
		return fmt.Errorf("%d records were different when read again", l.changed)
	case exactlyOnce && l.repeats[stream] > 0:
		return fmt.Errorf("%d lines of %s are stored again", l.repeats[stream], stream)
	}
	return nil
}

// table is what a compacted topic comes to: the last value of each key that is not deleted.
type table map[string]string

// apply takes a nil value for a tombstone.
func (t table) apply(key, value []byte) {
	if value == nil {
		delete(t, string(key))
	} else {
		t[string(key)] = string(value)
	}
}

func (t table) differsFrom(want table) error {
	for key, value := range want {
		if got, found := t[key]; !found || got != value {
			return fmt.Errorf("the key %s has %q, want %q", key, got, value)
		}
	}
	for key, value := range t {
		if _, found := want[key]; !found {
			return fmt.Errorf("the deleted key %s has %q", key, value)
		}
	}
	return nil
}
