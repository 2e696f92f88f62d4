// Package gcpace paces the garbage collector for a heap that is mostly the bodies of events.
//
// Go lets garbage grow to the size of the live heap. Then a full memory channel costs twice its size,
// while a small heap is collected every few batches. A collection need not look inside bodies, so it
// costs about the same for both, and one size of heap, garbage included, suits both.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	heapBytes = 30 << 20
	// The bounds keep an idle agent small, and a large broker from collecting all the time.
	minPercent, maxPercent = 50, 300
	// step spares the pause that each change of the setting costs.
	step = 25
)

// Start paces the collector for the rest of the process, unless the user has set GOGC.
func Start() {
	if os.Getenv("GOGC") == "" {
		adjust(0)
	}
}

// adjust runs again after each collection, which is what frees the object that it leaves behind.
func adjust(before int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := percentFor(live[0].Value.Uint64())
	if percent != before {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), adjust, percent)
}

func percentFor(liveBytes uint64) int {
	percent := int(100*heapBytes/max(liveBytes, 1<<20)) - 100
	return min(max(percent/step*step, minPercent), maxPercent)
}
