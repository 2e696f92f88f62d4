package wal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// cursorSyncInterval is how often a moving cursor is fsynced. That bounds what a power cut repeats.
const cursorSyncInterval = time.Second

// taken is an entry that has been read for a sink.
type taken struct {
	index  uint64
	offset int64 // in its file
	acked  bool
	// A Journal finds the entry by its batch, and tells its CRC.
	batch    *event.Batch
	crc      uint32
	delivery component.Delivery
}

func (c *channel) Take(ctx context.Context) (d component.Delivery, err error) {
	var final error
	err = retry.Forever(ctx, func() (passing error) {
		waitErr := c.ready.Changed.Until(ctx, func() bool {
			d, passing, final = c.tryTake()
			return d != nil || passing != nil || final != nil
		})
		c.env.Status.Report("reading the log", passing)
		return errors.Join(passing, waitErr)
	})
	return d, errors.Join(err, final)
}

// tryTake returns a batch if one is at hand. A passing error is worth another try.
func (c *channel) tryTake() (d component.Delivery, passing, final error) {
	c.readMu.Lock()
	defer c.readMu.Unlock()
	if c.readErr != nil {
		return nil, nil, c.readErr
	}
	if index, dropped := c.ready.DropIfUnloaded(); dropped {
		c.rewind(index)
	}
	if d := c.ready.Pop(); d != nil {
		return d, nil, nil
	}
	entry, err := c.reader.Next()
	if errors.Is(err, io.EOF) {
		c.noteRead(nil) // the reader may have skipped damage
		return nil, nil, nil
	}
	if err != nil {
		return nil, err, nil
	}
	b, err := event.Decode(entry.Data)
	if err != nil {
		// Its checksum is right, so this is no damage to skip: a release that can read it must.
		c.readErr = fmt.Errorf("channel.%s, entry %d: %w", c.env.Name, entry.Index, err)
		return nil, nil, c.readErr
	}
	c.locateGap(entry.Index, b)
	t := &taken{index: entry.Index, offset: entry.Offset}
	if c.ledger != nil {
		t.batch, t.crc = b, checksum(entry.Data)
	}
	c.noteRead(t)
	c.ready.Add(entry.Index, b, func() { c.acknowledge(t) })
	d = c.ready.Pop()
	if c.ledger != nil { // its one sink returns nothing while it takes, so d is this entry's
		t.delivery = d
	}
	return d, nil, nil
}

// place is an offset in a source's file.
type place struct {
	file   string
	offset int64
}

// locateGap tells an operator which lines to send again, if entries before this one were lost.
func (c *channel) locateGap(index uint64, b *event.Batch) {
	if b.Len() == 0 {
		return
	}
	file, _ := b.Header(0, "file")
	if index > c.readTo {
		c.env.Log.Error("the lost batches lay between these places", "after_file", c.lastRead.file, "after_offset", c.lastRead.offset,
			"before_file", file, "before_offset", b.Range(0).Begin)
	}
	c.lastRead = place{file, b.Range(b.Len() - 1).End}
}

func (c *channel) noteRead(t *taken) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t != nil {
		c.taken = append(c.taken, t)
	}
	at := c.reader.Position()
	c.readTo, c.readOffset = at.Index, at.Offset
	c.advance()
}

func (c *channel) acknowledge(t *taken) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t.acked = true
	c.advance()
}

// advance moves next over the unbroken acknowledged prefix. The caller holds mu.
func (c *channel) advance() {
	for len(c.taken) > 0 && c.taken[0].acked {
		c.taken = c.taken[1:]
	}
	next := c.readTo
	if len(c.taken) > 0 {
		next = c.taken[0].index
	}
	if next != c.next {
		c.next = next
		c.advanced.Raise()
		c.freed.Raise()
	}
}

func (c *channel) acknowledged() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.next
}

// sweep saves the cursor and deletes delivered files, until ctx ends.
func (c *channel) sweep(ctx context.Context) {
	var swept uint64
	syncedAt := time.Now()
	due := func() bool { return c.acknowledged() != swept || c.ledger != nil && c.ledger.isOverdue() }
	for ctx.Err() == nil && c.advanced.Until(ctx, due) == nil {
		_ = retry.Forever(ctx, func() error { // fails only when ctx ends
			swept = c.acknowledged()
			err := c.sweepTo(swept)
			if err == nil && time.Since(syncedAt) >= cursorSyncInterval {
				err, syncedAt = c.cursor.Sync(), time.Now()
			}
			c.env.Status.Report("recording what was delivered", err)
			return err
		})
	}
}

// sweepTo fsyncs the cursor before it deletes a file, so that a file which is missing at the next start
// is known to be missing. It deletes even if that fails, since that is what mends a full disk. But it
// keeps the entries that the saved ledger does not cover.
func (c *channel) sweepTo(next uint64) error {
	defer c.freed.Raise()
	err := c.cursor.Write(next)
	if err == nil && c.log.HasFileBefore(next) {
		err = c.cursor.Sync()
	}
	if c.ledger != nil {
		if c.ledger.isOverdue() || c.log.HasFileBefore(next) && c.ledger.firstUnsaved() < next {
			err = errors.Join(err, c.ledger.save())
		}
		next = min(next, c.ledger.firstUnsaved())
	}
	return errors.Join(err, c.log.DropBefore(next))
}
