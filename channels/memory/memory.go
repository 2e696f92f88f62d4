// Package memory is the channel that keeps batches in memory. A batch is safe only once a sink has
// acknowledged it, so a source that can read its input again loses nothing to a crash.
package memory

import (
	"context"
	"sync"
	"time"

	"github.com/millrace/millrace/channels/internal/queue"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// A long queue makes a sink no faster. So once amplyReady batches wait, sources keep to the sinks' pace, but for so much
// more that the channel would be full after fillTime. Its memory is then used for outages, and not by every fast source.
const (
	amplyReady = 2
	fillTime   = time.Second
	// minPause is the least that is worth a timer.
	minPause = time.Millisecond
)

// Type returns the "memory" channel type.
func Type() component.Type[component.Channel] {
	return component.Type[component.Channel]{
		Name:     "memory",
		Settings: func() component.Opener[component.Channel] { return &settings{MaxSize: 16 << 20} },
	}
}

type settings struct {
	MaxSize component.Size `hcl:"max_size" min:"64KiB"`
}

func (*settings) Check(component.Checker) {}

func (s *settings) Open(component.Env) (component.Channel, error) {
	return &channel{maxBytes: int64(s.MaxSize), turns: queue.NewTurns()}, nil
}

func (s *settings) Resize(open component.Channel) {
	c := open.(*channel)
	defer c.freed.Raise()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.maxBytes = int64(s.MaxSize)
}

type channel struct {
	ready queue.Queue
	turns queue.Turns
	freed queue.Signal
	taken queue.Signal

	mu        sync.Mutex
	maxBytes  int64
	usedBytes int64 // of all batches not yet acknowledged
	puts      uint64
}

func (c *channel) Put(ctx context.Context, b *event.Batch, safe func()) error {
	bytes := int64(b.Footprint())
	if b.Stream() != "" { // other sources may lose what they leave unread
		c.keepPace(ctx, bytes)
	}
	return c.turns.Until(ctx, &c.freed, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		// An empty channel takes a batch of any size, or that one would wait for ever.
		if c.usedBytes > 0 && c.usedBytes+bytes > c.maxBytes {
			return false
		}
		c.add(b, bytes, safe)
		return true
	})
}

// keepPace waits for a short queue, for at most the batch's share of fillTime.
func (c *channel) keepPace(ctx context.Context, bytes int64) {
	short := func() bool { return c.ready.Len() < amplyReady }
	_, maxBytes := c.Fill()
	if pause := fillTime * time.Duration(min(bytes, maxBytes)) / time.Duration(maxBytes); pause >= minPause && !short() {
		ctx, cancel := context.WithTimeout(ctx, pause)
		defer cancel()
		_ = c.taken.Until(ctx, short) // the batch goes in either way
	}
}

func (c *channel) Overfill(_ context.Context, b *event.Batch, safe func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(b, int64(b.Footprint()), safe)
	return nil
}

// add is for a caller that holds mu.
func (c *channel) add(b *event.Batch, bytes int64, safe func()) {
	c.usedBytes += bytes
	c.puts++
	b.Retain()
	c.ready.Add(c.puts, b, func() {
		safe()
		c.free(bytes)
	})
}

func (c *channel) free(bytes int64) {
	c.mu.Lock()
	c.usedBytes -= bytes
	c.mu.Unlock()
	c.freed.Raise()
}

func (c *channel) Take(ctx context.Context) (d component.Delivery, err error) {
	err = c.ready.Changed.Until(ctx, func() bool {
		d = c.ready.Pop()
		return d != nil
	})
	c.taken.Raise()
	return d, err
}

func (c *channel) Drain(ctx context.Context) error {
	return c.freed.Until(ctx, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.usedBytes == 0
	})
}

func (c *channel) Fill() (usedBytes, limitBytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.usedBytes, c.maxBytes
}

func (*channel) Close() error { return nil }
