package api

import (
	"context"

	"github.com/millrace/millrace/broker/internal/buffer"
)

// A reply's buffers start small and double, so that a short reply holds little and a long one few.
const (
	firstChunkBytes = 16 << 10
	maxChunkBytes   = 1 << 20
)

// arena holds the batches of one reply, in buffers from the pool for fetches.
type arena struct {
	pool   *buffer.Pool
	chunks []*buffer.Buffer
	held   int64
	free   []byte // the rest of the last chunk
	last   []byte // the latest piece that add returned, which ends where free begins
}

// add copies data into the arena, and appends its pieces to list. It fails, changing nothing, if the
// pool has no memory now, or the reply has more than the pool can still spare. So clients that do not read
// leave half of the pool to the first batches of others.
func (a *arena) add(list [][]byte, data []byte) ([][]byte, bool) {
	var next *buffer.Buffer
	if missing := len(data) - len(a.free); missing > 0 {
		if a.held > max(a.pool.SpareBytes(), 0) {
			return list, false
		}
		if next = a.pool.TryGet(max(missing, min(firstChunkBytes<<min(len(a.chunks), 16), maxChunkBytes))); next == nil {
			return list, false
		}
	}
	list, data = a.fill(list, data)
	if next != nil {
		a.adopt(next)
		list, _ = a.fill(list, data)
	}
	return list, true
}

// fill copies as much as fits. Pieces that touch are joined, which keeps the reply's write short.
func (a *arena) fill(list [][]byte, data []byte) (longer [][]byte, rest []byte) {
	n := copy(a.free, data)
	if n == 0 {
		return list, data
	}
	if end := len(list) - 1; end >= 0 && a.last != nil && &list[end][0] == &a.last[0] {
		a.last, list = a.last[:len(a.last)+n], list[:end]
	} else {
		a.last = a.free[:n]
	}
	a.free = a.free[n:]
	return append(list, a.last), data[n:]
}

// await waits until the arena, which must be empty, has room for size bytes, or ctx ends.
func (a *arena) await(ctx context.Context, size int) {
	if chunk, err := a.pool.Get(ctx, size); err == nil {
		a.adopt(chunk)
	}
}

func (a *arena) adopt(chunk *buffer.Buffer) {
	a.held += int64(cap(chunk.Bytes))
	a.chunks, a.free, a.last = append(a.chunks, chunk), chunk.Bytes[:cap(chunk.Bytes)], nil
}

func (a *arena) release() {
	for _, chunk := range a.chunks {
		chunk.Release()
	}
	*a = arena{pool: a.pool}
}
