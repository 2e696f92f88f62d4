package wal

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/pipelines/event"
)

// maxPendingBytes bounds the memory of batches that wait for an fsync, and so the size of a group.
const maxPendingBytes = 2 << 20

const (
	takingActivity = "taking events"
	// floorRecheck is how soon a waiting source notices space that somebody else has freed.
	floorRecheck = 500 * time.Millisecond
)

// put is a batch on its way to disk.
type put struct {
	data []byte
	safe func()
	// What the ledger is to hold of it.
	stream string
	ranges ranges
}

var putPool = sync.Pool{New: func() any { return new(put) }}

func (c *channel) Put(ctx context.Context, b *event.Batch, safe func()) error {
	return c.put(ctx, b, safe, false)
}

func (c *channel) Overfill(ctx context.Context, b *event.Batch, safe func()) error {
	return c.put(ctx, b, safe, true)
}

func (c *channel) put(ctx context.Context, b *event.Batch, safe func(), overfill bool) error {
	p := putPool.Get().(*put)
	if p.stream, p.ranges = b.Stream(), p.ranges[:0]; c.ledger != nil && p.stream != "" {
		fresh, err := c.withoutRepeats(ctx, b, p)
		if err != nil {
			return err
		}
		if fresh != b {
			defer fresh.Release()
		}
		if b = fresh; b.Len() == 0 {
			safe()
			return nil
		}
	}
	p.data, _ = b.AppendBinary(p.data[:0]) // never fails
	p.safe = safe
	defer c.queued.Raise()
	admit := func() bool { return c.admit(p, overfill) }
	if overfill {
		return c.freed.Until(ctx, admit)
	}
	return c.turns.Until(ctx, &c.freed, admit)
}

// admit queues p if there is room. An empty channel takes a batch of any size, or that one would
// wait for ever. To overfill, only the disk need have room.
func (c *channel) admit(p *put, overfill bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	pendingBytes := c.pendingBytes + int64(len(p.data))
	if !c.empty() {
		if !overfill && (len(c.pending) > 0 && pendingBytes > maxPendingBytes || c.log.Size()+pendingBytes > c.maxBytes) {
			return false
		}
		if err := c.floor.check(pendingBytes); err != nil {
			c.env.Status.Report(takingActivity, err)
			c.recheck.Reset(floorRecheck)
			return false
		}
		c.env.Status.Report(takingActivity, nil)
	}
	c.pending, c.pendingBytes = append(c.pending, p), pendingBytes
	return true
}

// write commits groups until ctx ends, and then tries once for what is left.
func (c *channel) write(ctx context.Context) {
	hasWork := func() bool { return len(c.group()) > 0 }
	for ctx.Err() == nil {
		if c.queued.Until(ctx, hasWork) == nil {
			_ = retry.Forever(ctx, c.commitGroup) // fails only when ctx ends
		}
	}
	if hasWork() {
		_ = c.commitGroup() // reported there; what is not safe stays with its source
	}
}

func (c *channel) group() []*put {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pending
}

// commitGroup writes and fsyncs the pending batches. Those that fail stay pending, in order.
func (c *channel) commitGroup() error {
	group := c.group()
	indexes, err := c.appendAll(group)
	synced, syncErr := c.log.Sync()
	safe := 0
	for safe < len(indexes) && indexes[safe] <= synced {
		safe++
	}
	if c.ledger != nil && safe > 0 {
		c.enter(group[:safe], indexes[safe-1])
	}
	c.finish(group[:safe])
	if err = errors.Join(err, syncErr); err != nil {
		c.dropDeliveredTail()
	}
	c.env.Status.Report("writing to the log", err)
	return err
}

// appendAll returns the indexes of as many batches as it could append.
func (c *channel) appendAll(group []*put) (indexes []uint64, err error) {
	if err := c.log.Rollback(); err != nil { // of an earlier attempt's failed fsync
		return nil, err
	}
	for _, p := range group {
		position, err := c.log.Append(p.data)
		if err != nil {
			return indexes, err
		}
		indexes = append(indexes, position.Index)
	}
	return indexes, nil
}

// finish announces that the oldest pending batches are safe.
func (c *channel) finish(safe []*put) {
	c.ready.Changed.Raise()
	for _, p := range safe {
		p.safe()
	}
	c.mu.Lock()
	for _, p := range safe {
		c.pendingBytes -= int64(len(p.data))
		if p.safe = nil; cap(p.data) <= maxPendingBytes {
			putPool.Put(p)
		}
	}
	c.pending = slices.Delete(c.pending, 0, len(safe))
	c.mu.Unlock()
	c.freed.Raise()
}

// dropDeliveredTail frees the last file too, since on a full disk that may be all the room there is.
func (c *channel) dropDeliveredTail() {
	next := c.acknowledged()
	if _, _, last := c.log.Bounds(); next > last && c.log.Seal() == nil {
		_ = c.sweepTo(next)     // the sweeper reports such failures
		c.ready.Changed.Raise() // so that the reader lets go of the file
	}
}
