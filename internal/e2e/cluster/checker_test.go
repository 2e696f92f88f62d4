//go:build linux

package cluster

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// verdict is a way to break a promise.
type verdict string

const (
	lost      verdict = "lost"
	repeated  verdict = "repeated"
	reordered verdict = "reordered"
	invented  verdict = "invented"
	vanished  verdict = "vanished or changed"
	skipped   verdict = "skipped"
	receded   verdict = "latest went backwards"
	rewound   verdict = "a committed offset was lost or went back"
	diverged  verdict = "replicas differ"

	abortedRead verdict = "an aborted record was read"
	torn        verdict = "a transaction is torn"
	stuck       verdict = "a stable offset is stuck"
)

// examples is how many cases of one verdict a failure shows.
const examples = 3

// findings holds the cases of each verdict.
type findings map[verdict][]string

func (f findings) add(v verdict, format string, args ...any) {
	f[v] = append(f[v], fmt.Sprintf(format, args...))
}

func (f findings) String() (text string) {
	for _, v := range slices.Sorted(maps.Keys(f)) {
		text += fmt.Sprintf("\n%s, %d times:", v, len(f[v]))
		for _, example := range f[v][:min(len(f[v]), examples)] {
			text += "\n  " + example
		}
	}
	return text
}

// checker holds a partition's trace against its final log.
type checker struct {
	*trace
	found    findings
	recordAt map[int64]record
	offsetOf map[record]int64 // of its first copy
}

func check(t *trace) findings {
	c := checker{t, findings{}, map[int64]record{}, map[record]int64{}}
	c.indexLog()
	c.checkOrder()
	c.checkAcks()
	c.checkReads()
	c.checkLatests()
	c.found.checkResumptions(t.resumptions)
	c.found.checkReplicas(t.replicas, last(t.log).offset+1)
	return c.found
}

func (c checker) indexLog() {
	for _, s := range c.log {
		c.recordAt[s.offset] = s.record
		if first, seen := c.offsetOf[s.record]; seen {
			c.found.add(repeated, "%v is at offsets %d and %d", s.record, first, s.offset)
			continue
		}
		c.offsetOf[s.record] = s.offset
		if s.number < 1 || s.number > c.made[s.producer] {
			c.found.add(invented, "nobody made %v, at offset %d", s.record, s.offset)
		}
	}
}

// checkOrder passes over an acks=1 record that got no answer: a paused broker may store it late.
func (c checker) checkOrder() {
	answered := map[record]bool{}
	for _, ack := range c.acks[hastyProducer] {
		answered[ack.record] = true
	}
	highest := map[string]int{}
	for _, s := range c.log {
		if c.offsetOf[s.record] != s.offset || s.producer == hastyProducer && !answered[s.record] {
			continue
		}
		if s.number < highest[s.producer] {
			c.found.add(reordered, "%v, at offset %d, is behind number %d", s.record, s.offset, highest[s.producer])
		}
		highest[s.producer] = max(highest[s.producer], s.number)
	}
}

// checkAcks lets an acks=1 record be missing, but not be elsewhere.
func (c checker) checkAcks() {
	for producer, acks := range c.acks {
		for _, ack := range acks {
			_, kept := c.offsetOf[ack.record]
			if c.recordAt[ack.offset] != ack.record && (kept || producer != hastyProducer) {
				c.found.add(lost, "%v was acknowledged at fault %d for %s", ack.record, ack.fault, c.describe(ack.offset))
			}
		}
	}
}

// checkReads counts on there being no gaps in offsets, which only the loss of a last copy leaves.
func (c checker) checkReads() {
	c.checkSteps(finalReader, c.log)
	for consumer, reads := range c.reads {
		c.checkSteps(consumer, reads)
		for _, read := range reads {
			if c.recordAt[read.offset] != read.record {
				c.found.add(vanished, "%s read %v at fault %d from %s", consumer, read.record, read.fault, c.describe(read.offset))
			}
		}
	}
}

func (c checker) checkSteps(consumer string, reads []sighting) {
	for i, read := range reads {
		switch before := last(reads[:i]).offset; {
		case read.offset > before+1:
			c.found.add(skipped, "%s went from offset %d to %d at fault %d", consumer, before, read.offset, read.fault)
		case read.offset <= before:
			c.found.add(repeated, "%s went back from offset %d to %d at fault %d", consumer, before, read.offset, read.fault)
		}
	}
}

// checkLatests orders the answers by leader epoch, as a client does: a deposed leader that has not
// heard the news still gives its old answer under its old epoch.
func (c checker) checkLatests() {
	var highest latest
	for _, l := range slices.SortedStableFunc(slices.Values(c.latests), func(a, b latest) int { return cmp.Compare(a.epoch, b.epoch) }) {
		if l.offset < highest.offset {
			c.found.add(receded, "from %d in epoch %d to %d in epoch %d, at fault %d", highest.offset, highest.epoch, l.offset, l.epoch, l.fault)
		} else {
			highest = l
		}
	}
	if end := last(c.log).offset + 1; end < highest.offset {
		c.found.add(receded, "from %d at fault %d to the final log's %d", highest.offset, highest.fault, end)
	}
}

func (f findings) checkResumptions(all []resumption) {
	for _, r := range all {
		if r.offset < r.floor {
			f.add(rewound, "group %s had committed %d, and was told %d at fault %d", r.group, r.floor, r.offset, r.fault)
		}
	}
}

func (f findings) checkReplicas(replicas map[int32][]batch, want int64) {
	ids := slices.Sorted(maps.Keys(replicas))
	for _, id := range ids {
		replica, first := replicas[id], replicas[ids[0]]
		if end := unbrokenEnd(replica); end != want {
			f.add(diverged, "broker %d holds the offsets below %d, and the final log those below %d", id, end, want)
		}
		same := 0
		for same < min(len(replica), len(first)) && bytes.Equal(replica[same], first[same]) {
			same++
		}
		if same < max(len(replica), len(first)) {
			f.add(diverged, "brokers %d and %d agree only below offset %d", ids[0], id, unbrokenEnd(first[:same]))
		}
	}
}

func (c checker) describe(offset int64) string {
	if r, ok := c.recordAt[offset]; ok {
		return fmt.Sprintf("offset %d, which holds %v", offset, r)
	}
	return fmt.Sprintf("offset %d, which holds nothing", offset)
}
