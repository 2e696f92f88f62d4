package simulation

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
)

// entry is a batch as one leader stored it. Followers copy the pointer, and each entry knows the one
// it was written after. So two logs that share an entry share all before it.
type entry struct {
	batch     records.Batch
	base, end int64
	sent      *payload
	previous  *entry
	depth     int // the number of entries before it
}

// origin is what every log begins after.
var origin = &entry{depth: -1}

func (e *entry) String() string {
	if e == origin {
		return "nothing"
	}
	return fmt.Sprintf("[%d,%d) of epoch %d", e.base, e.end, e.batch.LeaderEpoch())
}

// slot is an entry on one disk.
type slot struct {
	*entry
	hole   bool // it cannot be read
	filler bool // it stands for a hole in the last copy
}

func (s slot) stored() records.Batch {
	if s.filler {
		return records.Filler(s.base, s.end, s.batch.LeaderEpoch())
	}
	return s.batch
}

// disk is the files of one replica.
type disk struct {
	before   *entry // the last that is no longer kept
	snapshot []byte // of the state after it
	slots    []slot
	synced   int64
	savedHW  int64
}

func newDisk(before *entry, state *partition.State) *disk {
	return &disk{before: before, snapshot: state.Snapshot(), synced: before.end}
}

func (d *disk) last() *entry {
	if len(d.slots) == 0 {
		return d.before
	}
	return d.slots[len(d.slots)-1].entry
}

// below returns the number of slots that end at or before offset.
func (d *disk) below(offset int64) int {
	count := len(d.slots)
	for count > 0 && d.slots[count-1].end > offset {
		count--
	}
	return count
}

// lastBelow returns the last entry that ends at or before offset.
func (d *disk) lastBelow(offset int64) *entry {
	if count := d.below(offset); count > 0 {
		return d.slots[count-1].entry
	}
	return d.before
}

// holds reports whether e is durable here, or was until retention took it.
func (d *disk) holds(e *entry) bool {
	if e.depth > d.before.depth {
		i := e.depth - d.before.depth - 1
		return i < len(d.slots) && d.slots[i].entry == e && e.end <= d.synced
	}
	kept := d.before
	for kept.depth > e.depth {
		kept = kept.previous
	}
	return kept == e
}

func (d *disk) firstHole() int { return slices.IndexFunc(d.slots, func(s slot) bool { return s.hole }) }

// cut ends the log at or before offset, and makes the rest durable.
func (d *disk) cut(offset int64) {
	d.slots = d.slots[:d.below(offset)]
	d.synced = d.last().end
	d.savedHW = min(d.savedHW, d.synced)
}

// trim removes the first count slots.
func (d *disk) trim(count int) {
	d.snapshot = d.replay(count).Snapshot()
	d.before, d.slots = d.slots[count-1].entry, d.slots[count:]
}

// open returns the state of a log that is all durable.
func (d *disk) open() *partition.State {
	state := d.replay(len(d.slots))
	state.Synced(d.synced)
	state.Trimmed(d.before.end)
	state.Commit(d.savedHW)
	return state
}

func (d *disk) replay(count int) *partition.State {
	state := partition.New()
	if err := state.Restore(d.snapshot); err != nil {
		panic(err)
	}
	for _, s := range d.slots[:count] {
		state.Appended(s.stored(), 0)
	}
	return state
}
