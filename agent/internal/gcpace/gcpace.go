// Package gcpace paces the garbage collector for a heap that is mostly the bodies of events.
//
// Go lets garbage grow to the size of the live heap. Then a full memory channel costs twice its size,
// while a small heap is collected every few batches. A collection need not look inside bodies, so it
// costs about the same for both, and one amount of memory, garbage included, suits both.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync/atomic"
)

const (
	// usualBytes is the soft limit of the runtime's memory, until what is live needs more.
	usualBytes = 20 << 20
	// brokerBytes takes its place beside a broker, which loses its pooled buffers to frequent collections.
	brokerBytes = 128 << 20
	// idlePercent is what paces a heap far below that, so that an idle agent stays small.
	idlePercent = 300
	// ampleBytes of garbage make collections rare enough.
	ampleBytes = 50 << 20
	// stepBytes spares the pause that each change of the limit costs.
	stepBytes = 4 << 20
)

var hasBroker atomic.Bool

// ExpectBroker gives the process a broker's memory, from the next collection on.
func ExpectBroker() { hasBroker.Store(true) }

// pace is what one collection hands on to the next.
type pace struct {
	limit int64
	// needs are those of the latest collections. Each counts all that was allocated while it ran as
	// live, so one that was slow overstates, and only the least is believed.
	needs [4]int64
}

// Start paces the collector for the rest of the process, unless the user has set GOGC or GOMEMLIMIT.
func Start() {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(idlePercent)
		adjust(pace{})
	}
}

// adjust runs again after each collection, which is what frees the object that it leaves behind.
// Should it run late, that costs a collection and no memory.
func adjust(before pace) {
	next := before.after(neededBytes())
	if next.limit != before.limit {
		debug.SetMemoryLimit(next.limit)
	}
	runtime.AddCleanup(new(*byte), adjust, next)
}

func (p pace) after(needed int64) pace {
	copy(p.needs[1:], p.needs[:])
	p.needs[0] = needed
	p.limit = max(usualBytes, slices.Min(p.needs[:])/stepBytes*stepBytes)
	if hasBroker.Load() {
		p.limit = max(p.limit, brokerBytes)
	}
	return p
}

// neededBytes is what is live, room for garbage, and the stacks and the runtime's own.
func neededBytes() int64 {
	read := func(name string) int64 {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
	const heap = "/memory/classes/heap/"
	other := read("/memory/classes/total:bytes") - read(heap+"released:bytes") - read(heap+"free:bytes") - read(heap+"objects:bytes")
	live := read("/gc/heap/live:bytes")
	return live + garbageBytes(live) + other + stepBytes
}

// garbageBytes is half of what is live, and a smaller share of a large heap, which is nearer to a cap on memory.
func garbageBytes(live int64) int64 { return min(live/2, max(ampleBytes, live/8)) }
