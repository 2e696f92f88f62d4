package server

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math"
	"sync"
	"time"

	"github.com/millrace/millrace/broker/internal/broadcast"
	"github.com/millrace/millrace/broker/internal/buffer"
)

const (
	// smallRequestBytes are bounded by the connections alone, so that no heartbeat waits behind bulk data.
	smallRequestBytes = 16 << 10
	// usualRequestBytes is the most that is lent on the strength of a declared length.
	usualRequestBytes = 2 << 20
	pieceBytes        = 64 << 10
)

var errSlow = fmt.Errorf("it has held memory for %s while others wait for that; it is too slow, or has stalled", buffer.Patience)

// intake shares out the memory for large requests. Half of it is lent in advance. The rest goes only to
// bytes that arrive, piece by piece, so clients that declare much and send little cannot use it up. Since
// unfinished requests could then all wait for each other, one at a time may overdraw.
type intake struct {
	buffers *buffer.Pool
	limit   int64
	freed   broadcast.Signal

	mu        sync.Mutex
	lent      int64
	waiting   int
	overdrawn *frame
}

// frame is a request's bytes.
type frame struct {
	*buffer.Buffer
	intake  *intake
	charged int64
}

func newIntake(limit int64) *intake {
	if limit <= 0 {
		limit = math.MaxInt64
	}
	return &intake{buffers: buffer.NewPool(math.MaxInt64), limit: limit}
}

// read calls cut, which must end the reading, if the client is slow while others wait.
func (in *intake) read(ctx context.Context, from *bufio.Reader, size int, cut func(error)) (f *frame, err error) {
	f = &frame{intake: in}
	patience := buffer.Patience // time that is spent waiting for memory does not count
	fill := func(into []byte) error {
		if f.charged > 0 {
			defer buffer.WhenWanted(patience, in.wanted, func() { cut(errSlow) })()
			defer func(began time.Time) { patience -= time.Since(began) }(time.Now())
		}
		_, err := io.ReadFull(from, into)
		return err
	}
	arrived := 0
	if size <= smallRequestBytes || size <= usualRequestBytes && in.advance(f, size) {
		f.Buffer = in.buffers.TryGet(size)
	} else {
		arrived, err = in.gather(ctx, f, size, from, fill)
	}
	if err == nil {
		err = fill(f.Bytes[arrived:])
	}
	if err != nil {
		f.release()
	}
	return f, err
}

// gather reads pieces until it has all or may overdraw, and joins them at the start of f's buffer.
func (in *intake) gather(ctx context.Context, f *frame, size int, from *bufio.Reader, fill func([]byte) error) (arrived int, err error) {
	var pieces []*buffer.Buffer
	defer func() {
		for _, piece := range pieces {
			piece.Release()
		}
	}()
	if _, err := from.Peek(readBufferBytes); err != nil { // a length alone claims nothing
		return 0, err
	}
	for arrived < size {
		length := min(max(arrived, smallRequestBytes), pieceBytes, size-arrived)
		overdraws, err := in.claim(ctx, f, length)
		if overdraws {
			break
		}
		if err == nil {
			pieces = append(pieces, in.buffers.TryGet(length))
			err = fill(pieces[len(pieces)-1].Bytes)
		}
		if arrived += length; err != nil {
			return 0, err
		}
	}
	f.Buffer = in.buffers.TryGet(size)
	rest := f.Bytes
	for _, piece := range pieces {
		rest = rest[copy(rest, piece.Bytes):]
	}
	return arrived, nil
}

func (in *intake) advance(f *frame, size int) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.charge(f, size, in.limit/2)
}

// claim waits until f is charged for size more bytes, within the limit or as the one that overdraws.
func (in *intake) claim(ctx context.Context, f *frame, size int) (overdraws bool, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for !in.charge(f, size, in.limit) {
		if in.overdrawn == nil {
			in.overdrawn = f
			return in.charge(f, size, math.MaxInt64), nil
		}
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		freed := in.freed.Next()
		in.waiting++
		in.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
		}
		in.mu.Lock()
		in.waiting--
	}
	return false, nil
}

func (in *intake) charge(f *frame, size int, limit int64) bool {
	cost := int64(buffer.CapacityFor(size))
	if cost > limit-in.lent {
		return false
	}
	in.lent, f.charged = in.lent+cost, f.charged+cost
	return true
}

func (in *intake) wanted() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.waiting > 0
}

func (f *frame) release() {
	if f.Buffer != nil {
		f.Release()
	}
	if in := f.intake; f.charged > 0 {
		in.mu.Lock()
		defer in.mu.Unlock()
		if in.lent -= f.charged; in.overdrawn == f {
			in.overdrawn = nil
		}
		if in.waiting > 0 {
			in.freed.Fire()
		}
	}
}
