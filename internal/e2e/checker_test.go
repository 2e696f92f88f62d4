//go:build linux

package e2e

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	numberDigits = 8
	usualWidth   = 200
)

// line returns the line with a number, from 1, and a width in bytes of UTF-8.
func line(number, width int) string {
	head := fmt.Sprintf("%0*d 系统状态 ", numberDigits, number)
	return head + strings.Repeat(string(rune('a'+number%26)), width-len(head))
}

// checker counts what has become of a stream of numbered lines.
type checker struct {
	width   int
	seen    map[int]bool
	highest int
	counts  verdict
}

// span is a run of line numbers, with both ends.
type span struct{ first, last int }

type verdict struct {
	written int
	lost    []span
	repeats int
	late    int // first arrivals behind a higher number
	garbled int
}

func newChecker(width int) *checker { return &checker{width: width, seen: map[int]bool{}} }

func (c *checker) add(text string) {
	number, err := strconv.Atoi(text[:min(numberDigits, len(text))])
	switch {
	case err != nil || number < 1 || text != line(number, c.width):
		c.counts.garbled++
		return
	case c.seen[number]:
		c.counts.repeats++
	case number < c.highest:
		c.counts.late++
	}
	c.seen[number], c.highest = true, max(c.highest, number)
}

// verdict judges the arrivals against the lines from 1 to written.
func (c *checker) verdict(written int) verdict {
	v := c.counts
	v.written = written
	for number := 1; number <= written; number++ {
		switch {
		case c.seen[number]:
		case len(v.lost) > 0 && v.lost[len(v.lost)-1].last == number-1:
			v.lost[len(v.lost)-1].last = number
		default:
			v.lost = append(v.lost, span{number, number})
		}
	}
	return v
}

func (v verdict) lostLines() (count int) {
	for _, s := range v.lost {
		count += s.last - s.first + 1
	}
	return count
}

func (v verdict) String() string {
	return fmt.Sprintf("%d lines: %d lost %v, %d repeats, %d out of order, %d garbled",
		v.written, v.lostLines(), v.lost[:min(len(v.lost), 10)], v.repeats, v.late, v.garbled)
}

// expectAll demands every line, with first arrivals in order. Repeats are allowed.
func (v verdict) expectAll(t *testing.T) {
	t.Helper()
	v.expectAllBut(t)
	t.Log(v)
}

// expectAllOnce is expectAll without repeats.
func (v verdict) expectAllOnce(t *testing.T) {
	t.Helper()
	if v.expectAll(t); v.repeats > 0 {
		t.Errorf("want no repeats, got %v", v)
	}
}

func (v verdict) expectAllBut(t *testing.T, lost ...span) {
	t.Helper()
	if v.written == 0 || !slices.Equal(v.lost, lost) || v.late > 0 || v.garbled > 0 {
		t.Errorf("want all lines whole and in order but for %v, got %v", lost, v)
	}
}

func TestCheckerCountsLossRepeatsDisorderAndGarbling(t *testing.T) {
	c := newChecker(usualWidth)
	for _, number := range []int{1, 2, 1, 2, 6, 3, 3} {
		c.add(line(number, usualWidth))
	}
	c.add(line(7, usualWidth-1))
	c.add("")
	want := verdict{written: 7, lost: []span{{4, 5}, {7, 7}}, repeats: 3, late: 1, garbled: 2}
	if got := c.verdict(7); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
