package wal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"sync"

	"github.com/millrace/millrace/internal/seglog"
	"github.com/millrace/millrace/internal/walstate"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

const (
	// maxRanges bounds the ledger's memory. Past it, older ranges are forgotten, which can only repeat events.
	maxRanges = 2 << 20
	// maxUnsavedBytes bounds the entries that a start has to read.
	maxUnsavedBytes = 64 << 20
)

// ledger knows which parts of each stream the channel has fsynced, from the sources' cursors on.
//
// It keeps ranges rather than a highest position, so that only an event which the channel really had is
// ever dropped. A position would also cover those that took another route before a crash, and were lost there.
type ledger struct {
	dir    string
	saveMu sync.Mutex // held while the file is written

	mu      sync.Mutex
	streams map[string]ranges
	count   int // of all ranges
	// through is the last entry that streams accounts for, and savedThrough the same for the file.
	through, savedThrough uint64
	unsavedBytes          int
}

// recoverLedger adds the entries that came after the last save. Without a saved ledger it begins empty, since the
// entries then may be of sources that did not keep to the rules of an ExactSource.
func (c *channel) recoverLedger(dir string) (err error) {
	if c.id, err = walstate.ID(dir); err != nil {
		return err
	}
	_, _, last := c.log.Bounds()
	c.ledger = &ledger{dir: dir, streams: map[string]ranges{}, through: last}
	saved, err := walstate.ReadLedger(dir)
	if err == nil && saved.Through > last {
		err = fmt.Errorf("%w: it tells of entry %d, and the log ends at %d", walstate.ErrDamagedLedger, saved.Through, last)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, walstate.ErrDamagedLedger):
		c.env.Status.Count("damaged_ledger_files", 1)
		c.env.Log.Warn("if the last run crashed, the events that it took last may be repeated", "error", err)
	case err != nil:
		return err
	default:
		for _, stream := range saved.Streams {
			c.ledger.add(stream.Name, stream.Ranges)
		}
		c.ledger.savedThrough = saved.Through
		return c.readIntoLedger(saved.Through + 1)
	}
	return c.ledger.save()
}

func (c *channel) readIntoLedger(first uint64) error {
	reader := c.log.NewReader(seglog.Position{Index: first})
	defer reader.Close()
	var scratch ranges
	for {
		entry, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		b, err := event.Decode(entry.Data)
		if err != nil {
			return fmt.Errorf("entry %d: %w", entry.Index, err)
		}
		if scratch = appendRanges(scratch[:0], b); b.Stream() != "" {
			c.ledger.add(b.Stream(), scratch)
		}
		c.ledger.unsavedBytes += len(entry.Data)
		b.Release()
	}
}

// withoutRepeats returns b, or a new batch with the events of b that the channel lacks, and sets p's ranges to
// theirs. It first waits for earlier copies that are on their way to disk: until then, a repeat is not safe.
func (c *channel) withoutRepeats(ctx context.Context, b *event.Batch, p *put) (*event.Batch, error) {
	p.ranges = appendRanges(p.ranges, b)
	err := c.freed.Until(ctx, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return !slices.ContainsFunc(c.pending, func(q *put) bool { return q.stream == p.stream && q.ranges.mayOverlap(p.ranges) })
	})
	if err != nil {
		return nil, err
	}
	lacking, all := c.ledger.lacks(b, p.ranges)
	if all {
		return b, nil
	}
	c.env.Status.Count("dropped_repeat_events", int64(b.Len()-len(lacking)))
	fresh := b.Select(lacking...)
	p.ranges = appendRanges(p.ranges[:0], fresh)
	return fresh, nil
}

// lacks returns the indexes of b's events that are not in the ledger, or else says that none is.
func (l *ledger) lacks(b *event.Batch, of ranges) (indexes []int, all bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	held := l.streams[b.Stream()]
	if !held.mayOverlap(of) {
		return nil, true
	}
	for i := range b.Len() {
		if !held.covers(b.Range(i)) {
			indexes = append(indexes, i)
		}
	}
	return indexes, len(indexes) == b.Len()
}

// enter records batches that are fsynced, and whose last one has this index.
func (c *channel) enter(safe []*put, last uint64) {
	l := c.ledger
	l.mu.Lock()
	for _, p := range safe {
		l.add(p.stream, p.ranges)
		l.unsavedBytes += len(p.data)
	}
	l.through = last
	before := l.count
	if l.count > maxRanges {
		l.trim(func(_ string, held ranges) int64 { return held[(len(held)-1)/2].End })
	}
	forgotten := before - l.count
	l.mu.Unlock()
	if forgotten > 0 {
		c.env.Status.Count("forgotten_ranges", int64(forgotten))
		c.env.Log.Warn("a source's cursor lags too far behind; a crash now would repeat events", "most_ranges", maxRanges)
	}
	if l.isOverdue() {
		c.advanced.Raise()
	}
}

// add is for a caller that holds mu, as trim is.
func (l *ledger) add(stream string, more ranges) {
	if held := l.streams[stream]; len(more) > 0 {
		l.streams[stream] = held.with(more)
		l.count += len(l.streams[stream]) - len(held)
	}
}

// trim forgets what lies before a position in each stream.
func (l *ledger) trim(position func(stream string, held ranges) int64) {
	for stream, held := range l.streams {
		kept := held.from(position(stream, held))
		if l.streams[stream], l.count = kept, l.count+len(kept)-len(held); len(kept) == 0 {
			delete(l.streams, stream)
		}
	}
}

func (c *channel) Forget(resumption component.Resumption) {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	c.ledger.trim(func(stream string, _ ranges) int64 {
		if from, known := resumption(stream); known {
			return from
		}
		return math.MaxInt64
	})
}

func (l *ledger) isOverdue() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unsavedBytes > maxUnsavedBytes
}

// firstUnsaved returns the first entry that a start would have to read.
func (l *ledger) firstUnsaved() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.savedThrough + 1
}

func (l *ledger) save() error {
	l.saveMu.Lock()
	defer l.saveMu.Unlock()
	l.mu.Lock()
	saved, bytes := walstate.Ledger{Through: l.through}, l.unsavedBytes
	for stream, held := range l.streams {
		saved.Streams = append(saved.Streams, walstate.Stream{Name: stream, Ranges: held})
	}
	data := saved.Encode()
	l.mu.Unlock()
	if err := walstate.WriteLedger(l.dir, data); err != nil {
		return fmt.Errorf("save the ledger: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.savedThrough, l.unsavedBytes = saved.Through, l.unsavedBytes-bytes
	return nil
}
