package cleaner

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/storage"
)

// proceedEveryBytes is how much is read between two calls of Proceed.
const proceedEveryBytes = 1 << 20

// Pass carries a Plan out. It goes from the oldest segment on, so wherever it stops, no tombstone is
// gone while an older value of its key is left.
type Pass struct {
	Plan
	Sealed    storage.Run      // taken together with the plan's segments
	State     *partition.State // a copy from that moment
	KeysBytes int64
	// Alone says that the partition has no other replica, from which lost batches could be copied.
	Alone bool
	// Accepted are the holes that an operator has given up, though a marker may be lost with them.
	Accepted []storage.Hole

	Proceed func() error               // an error ends the pass
	Replace func(*storage.Draft) error // calls the log's Replace, under its locks
}

// Result is what a pass has done.
type Result struct {
	End                     int64 // the log is compacted below this offset
	BytesBefore, BytesAfter int64 // of the segments that were written anew
}

// HoleError ends a pass that has met lost batches. A filler in their place would hide the damage.
type HoleError struct{ storage.Hole }

func (e HoleError) Error() string { return fmt.Sprintf("offsets %d to %d are lost", e.From, e.To-1) }

type pass struct {
	Pass
	sieve     sieve
	result    Result
	readBytes int
}

// Run needs no lock.
func (p Pass) Run() (Result, error) {
	run := &pass{Pass: p, sieve: sieve{Plan: p.Plan, state: p.State, keys: newKeys(p.KeysBytes), mapped: p.dirty}}
	run.sieve.outcomes.find, run.sieve.inhabited = p.Sealed.Aborts, map[int64]bool{}
	err := run.walk(p.Sealed.Slice(0, p.count), p.dirty, func(b records.Batch, _ bool) (bool, error) { return run.sieve.learn(b) })
	run.result.End = run.sieve.mapped
	for first := 0; err == nil && first < p.count && p.Segments[first].BaseOffset < run.sieve.mapped; {
		end := p.groupEnd(first, run.sieve.mapped)
		err = run.clean(first, end)
		first = end
	}
	return run.result, err
}

func (p *pass) clean(first, end int) error {
	group := p.Sealed.Slice(first, end)
	if end == first+1 {
		// Whether a marker may go depends on all that lies before it.
		if p.sieve.mapped == p.dirty && !p.hasExpiredTombstones(p.Segments[first]) && !p.State.MayHaveMarkers(group.Start(), p.dirty) {
			return nil
		}
		before := maps.Clone(p.sieve.inhabited)
		if changes, err := p.wouldChange(group); err != nil {
			return err
		} else if !changes {
			return group.MarkCleaned(p.cleaned(group))
		}
		p.sieve.inhabited = before
	}
	draft, err := group.NewDraft()
	if err != nil {
		return err
	}
	if err = p.rewrite(group, draft); err == nil {
		p.result.BytesAfter += draft.Bytes()
		for _, s := range p.Segments[first:end] {
			p.result.BytesBefore += s.Bytes
		}
	}
	return errors.Join(err, draft.Discard())
}

// wouldChange spares a segment whose keys are all current from being written again.
func (p *pass) wouldChange(group storage.Run) (changes bool, err error) {
	p.sieve.horizonMs = 0
	err = p.walk(group, group.Start(), func(b records.Batch, lost bool) (more bool, err error) {
		_, changes, err = p.sieve.sift(b)
		changes = changes || lost
		return !changes, err
	})
	return changes, err
}

func (p *pass) rewrite(group storage.Run, draft *storage.Draft) error {
	p.sieve.horizonMs = 0
	out := joiner{write: draft.Append}
	err := p.walk(group, group.Start(), func(b records.Batch, _ bool) (bool, error) {
		b, _, err := p.sieve.sift(b)
		if err != nil {
			return false, err
		}
		return true, out.add(b)
	})
	if err != nil {
		return err
	}
	if err := out.flush(); err != nil {
		return err
	}
	if err := draft.Finish(p.cleaned(group)); err != nil {
		return err
	}
	draft.Purged = p.sieve.purged
	return p.Replace(draft)
}

func (p *pass) cleaned(group storage.Run) partition.Cleaned {
	return partition.Cleaned{End: min(group.End(), p.sieve.mapped), HorizonMs: p.sieve.horizonMs}
}

// visitor gets a filler in the place of batches that are lost, and reports whether to go on.
type visitor func(b records.Batch, lost bool) (bool, error)

// walk visits batches that cover every offset of a run from next on.
func (p *pass) walk(run storage.Run, next int64, visit visitor) error {
	if err := p.Proceed(); err != nil || next >= run.End() {
		return err
	}
	for b, err := range run.Batches(next) {
		if p.readBytes += len(b); err == nil && p.readBytes >= proceedEveryBytes {
			p.readBytes, err = 0, p.Proceed()
		}
		if err != nil {
			return err
		}
		if more, err := p.bridge(next, b.BaseOffset(), visit); !more || err != nil {
			return err
		}
		if more, err := visit(b, false); !more || err != nil {
			return err
		}
		next = b.EndOffset()
	}
	_, err := p.bridge(next, run.End(), visit)
	return err
}

func (p *pass) bridge(from, to int64, visit visitor) (more bool, err error) {
	hole := storage.Hole{From: from, To: to}
	if from < to && (!p.Alone || p.State.MayHaveMarkers(from, to) && !slices.ContainsFunc(p.Accepted, hole.Overlaps)) {
		return false, HoleError{hole}
	}
	for more = true; from < to && more && err == nil; {
		filler := p.State.Filler(from, to)
		more, err = visit(filler, true)
		from = filler.EndOffset()
	}
	return more, err
}
