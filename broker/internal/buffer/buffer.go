// Package buffer lends reusable byte slices within a limit on their total size.
package buffer

import (
	"context"
	"math/bits"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Buffers come in powers of two between these sizes. A larger one is mapped for a single use: it takes
// memory only where it is written to, and leaves no garbage.
const (
	smallestShift = 12
	largestShift  = 25
)

// Pool lends buffers. It is safe for concurrent use.
type Pool struct {
	limitBytes int64
	lent       *semaphore.Weighted
	lentBytes  atomic.Int64
	waiting    atomic.Int32
	idle       [largestShift + 1]sync.Pool
}

// Buffer is a loan from a Pool. Bytes has the length asked for, and arbitrary content.
type Buffer struct {
	Bytes  []byte
	pool   *Pool
	mapped bool
}

// NewPool returns a pool that lends up to limitBytes at a time. A buffer larger than the limit is
// lent only while no other is.
func NewPool(limitBytes int64) *Pool {
	return &Pool{limitBytes: limitBytes, lent: semaphore.NewWeighted(limitBytes)}
}

// Get waits until the limit allows a buffer of size bytes.
func (p *Pool) Get(ctx context.Context, size int) (*Buffer, error) {
	p.waiting.Add(1)
	defer p.waiting.Add(-1)
	if err := p.lent.Acquire(ctx, p.charge(size)); err != nil {
		return nil, err
	}
	return p.take(size), nil
}

// Wanted reports whether somebody waits for a buffer.
func (p *Pool) Wanted() bool { return p.waiting.Load() > 0 }

// SpareBytes returns how much more it can lend and still have half. That may be negative.
func (p *Pool) SpareBytes() int64 { return p.limitBytes/2 - p.lentBytes.Load() }

// TryGet returns nil where Get would wait.
func (p *Pool) TryGet(size int) *Buffer {
	if !p.lent.TryAcquire(p.charge(size)) {
		return nil
	}
	return p.take(size)
}

// Release ends the loan. Nothing may use the bytes afterwards.
func (b *Buffer) Release() {
	pool, size := b.pool, cap(b.Bytes)
	if size <= 1<<largestShift {
		pool.idle[shiftFor(size)].Put(b)
	} else if b.mapped {
		_ = unmapRegion(b.Bytes[:size]) // it fails only for what was not mapped
		b.Bytes = nil
	}
	pool.lentBytes.Add(-pool.charge(size))
	pool.lent.Release(pool.charge(size))
}

func (p *Pool) take(size int) *Buffer {
	p.lentBytes.Add(p.charge(size))
	if size <= 1<<largestShift {
		if b, ok := p.idle[shiftFor(size)].Get().(*Buffer); ok {
			b.Bytes = b.Bytes[:size]
			return b
		}
	} else if region, err := mapRegion(size); err == nil {
		return &Buffer{Bytes: region, pool: p, mapped: true}
	}
	return &Buffer{Bytes: make([]byte, size, CapacityFor(size)), pool: p}
}

func (p *Pool) charge(size int) int64 {
	return min(int64(CapacityFor(size)), p.limitBytes)
}

// CapacityFor returns the memory that a buffer of size bytes takes.
func CapacityFor(size int) int {
	if size > 1<<largestShift {
		return size
	}
	return 1 << shiftFor(size)
}

func shiftFor(size int) int {
	return max(bits.Len(uint(max(size, 1)-1)), smallestShift)
}
