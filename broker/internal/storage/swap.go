package storage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/internal/durable"
)

// rename is where tests stop the world, to see what a crash would leave.
var rename = os.Rename

// ErrMustReopen means that a Log no longer matches its files: Close it, and Open it again.
var ErrMustReopen = errors.New("the log must be opened again")

// swap is a finished draft that has taken over the offsets from base up to end. Its folder's name says
// so, which makes one rename the moment of the change, and lets a start finish the rest.
type swap struct {
	base, end  int64
	generation int
}

func (w swap) name() string {
	return fmt.Sprintf("%s.%d.swap", segmentName(w.base, w.generation), w.end)
}

func parseSwapName(name string) (w swap, ok bool) {
	_, err := fmt.Sscanf(name, "%d-%d.%d.swap", &w.base, &w.generation, &w.end)
	return w, err == nil && name == w.name()
}

// Replace puts a finished draft in the place of its run, durably. It needs both locks. RemoveDropped
// frees the space.
func (l *Log) Replace(d *Draft) error {
	old := d.run.members()
	first := slices.Index(l.segments, old[0])
	if first < 0 || old[0].retired {
		return ErrRetired
	}
	// Were the high watermark lower after a crash, it could hide the records that have replaced others.
	if err := errors.Join(l.mark.write(l.state.SyncedEnd(), l.state.HighWatermark()), l.mark.sync(), l.PurgeBefore(d.Purged)); err != nil {
		return err
	}
	w := swap{d.run.Start(), d.run.End(), d.segment.generation}
	if err := rename(d.segment.dir, filepath.Join(l.dir, w.name())); err != nil {
		return err
	}
	for _, s := range old {
		_ = s.retire() // it was fsynced when it was sealed
	}
	if err := l.finishSwap(w, old); err != nil {
		return errors.Join(ErrMustReopen, err)
	}
	l.segments = slices.Concat(l.segments[:first], []*segment{d.published(l)}, l.segments[first+len(old):])
	return nil
}

// finishSwap makes each step durable before the next.
func (l *Log) finishSwap(w swap, old []*segment) error {
	if err := durable.SyncDir(l.dir); err != nil {
		return err
	}
	for _, s := range old {
		if err := s.discard(); err != nil {
			return err
		}
	}
	if err := durable.SyncDir(l.dir); err != nil {
		return err
	}
	if err := rename(filepath.Join(l.dir, w.name()), filepath.Join(l.dir, segmentName(w.base, w.generation))); err != nil {
		return err
	}
	return durable.SyncDir(l.dir)
}

// recoverSwaps removes a draft that a crash has left, and finishes a swap.
func (l *Log) recoverSwaps() error {
	entries, err := os.ReadDir(l.dir)
	for _, entry := range entries {
		if w, ok := parseSwapName(entry.Name()); ok {
			old := slices.DeleteFunc(l.segmentsIn(entries), func(s *segment) bool { return s.base < w.base || s.base >= w.end })
			err = errors.Join(err, l.finishSwap(w, old))
		} else if filepath.Ext(entry.Name()) == draftSuffix {
			err = errors.Join(err, os.RemoveAll(filepath.Join(l.dir, entry.Name())))
		}
	}
	return err
}
