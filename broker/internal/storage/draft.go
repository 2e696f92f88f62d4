package storage

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
)

// draftSuffix marks a segment that is being written, and is no part of the log.
const draftSuffix = ".draft"

// Draft is the next generation of a Run, as one segment. Its methods need no lock. A log has at most one
// at a time, which must end in Discard, also after Replace.
type Draft struct {
	// Purged is the offset after the last tombstone or marker that was left out, for partition.State.
	Purged int64

	run     Run
	segment *segment
}

// NewDraft begins an empty draft.
func (r Run) NewDraft() (*Draft, error) {
	first := r.segments[0]
	// It takes no part in the budget, since there is one at a time.
	d := &Draft{run: r, segment: newSegment(filepath.Dir(first.dir), first.base, first.generation+1, &Options{Logger: first.options.Logger})}
	d.segment.moveTo(d.segment.dir + draftSuffix)
	err := first.whileLive(func() error {
		if err := os.RemoveAll(d.segment.dir); err != nil {
			return err
		}
		_, err := d.segment.open()
		return err
	})
	if err != nil {
		return nil, errors.Join(err, d.Discard())
	}
	return d, nil
}

// Append adds the next batch.
func (d *Draft) Append(b records.Batch) error {
	return d.run.segments[0].whileLive(func() error {
		at, err := d.segment.entries.Append(b)
		if err == nil {
			d.segment.note(b, at, 0)
		}
		return err
	})
}

// Bytes returns the size of the batches.
func (d *Draft) Bytes() int64 { return d.segment.written.Bytes }

// Finish makes the draft durable. Its batches must cover the run's offsets.
func (d *Draft) Finish(c partition.Cleaned) error {
	s, members := d.segment, d.run.members()
	if s.written.End != d.run.End() {
		return errors.New("the draft does not end where its segments do")
	}
	first, last := members[0], members[len(members)-1]
	s.written.BegunMs, s.written.StoredMs = first.written.BegunMs, last.written.StoredMs
	return first.whileLive(func() error {
		// Sealing leaves an empty last file, so that opening the segment reads nothing.
		if err := errors.Join(s.entries.Seal(), s.retire()); err != nil {
			return err
		}
		// Producers and epochs are the same as before, at both ends. What is damaged is rebuilt by Open.
		var err error
		if before, unread := first.readCheckpoint(startFile); unread == nil {
			err = s.writeCheckpoint(startFile, emptySummary(s.base), before.state)
		}
		if after, unread := d.run.segments[len(members)].readCheckpoint(startFile); unread == nil {
			err = errors.Join(err, s.writeCheckpoint(checkpointFile, s.written, after.state))
		}
		return errors.Join(err, s.writeCleaned(c))
	})
}

// Discard removes what is left of the draft.
func (d *Draft) Discard() error {
	_ = d.segment.retire() // its batches no longer matter
	return os.RemoveAll(d.segment.dir)
}

// published returns the segment that the draft becomes.
func (d *Draft) published(l *Log) *segment {
	s := newSegment(l.dir, d.segment.base, d.segment.generation, l.options)
	s.written = d.segment.written
	s.index.stored, s.index.recent = d.segment.index.view()
	s.syncedMaxTimestamp.Store(s.written.MaxTimestamp)
	s.cleaned.Store(d.segment.cleaned.Load())
	return s
}
