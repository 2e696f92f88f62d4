package server

import (
	"bufio"
	"context"
	"errors"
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
	// usualRequestBytes is the most that clients send with their usual settings.
	usualRequestBytes = 2 << 20
	pieceBytes        = 64 << 10

	// piecePatience is how long a client may take over a piece, or a long poll may last, while others wait for memory.
	piecePatience = 2 * time.Second
)

var errSlow = errors.New("it holds memory that others wait for, and is too slow or has stalled")

// intake shares out the memory for large requests. Half of it is lent in advance. The rest goes only to
// bytes that arrive, piece by piece, so clients that declare much and send little cannot use it up, and
// the last quarter only to requests of the usual size. Since unfinished requests could then all wait for
// each other, one at a time may overdraw.
type intake struct {
	buffers *buffer.Pool
	limit   int64
	freed   broadcast.Signal

	mu        sync.Mutex
	lent      int64 // without the overdraft
	waiting   int
	overdrawn bool
}

// frame is a request's bytes, and its share of the intake.
type frame struct {
	*buffer.Buffer
	intake    *intake
	charged   int64
	reserved  int64 // for what is decoded from it; part of charged unless it overdraws
	overdraws bool
}

func (f *frame) holdsMemory() bool { return f.charged > 0 || f.overdraws }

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
		if !f.holdsMemory() {
			_, err := io.ReadFull(from, into)
			return err
		}
		for len(into) > 0 {
			began, stop := time.Now(), buffer.WhenWanted(min(patience, piecePatience), in.wanted, func() { cut(errSlow) })
			n, err := io.ReadAtLeast(from, into, min(len(into), pieceBytes))
			if stop(); err != nil {
				return err
			}
			into, patience = into[n:], patience-time.Since(began)
		}
		return nil
	}
	arrived := 0
	if size <= smallRequestBytes || in.advance(f, size) {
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
		err := in.claim(ctx, f, int64(buffer.CapacityFor(length)), size <= usualRequestBytes)
		if f.overdraws {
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
	// The buffer may be nearly twice the size of the pieces.
	if more := int64(buffer.CapacityFor(size)) - f.charged; more > 0 {
		if err := in.claim(ctx, f, more, size <= usualRequestBytes); err != nil {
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
	return in.charge(f, int64(buffer.CapacityFor(size)), in.limit/2)
}

// reserve waits until f may take more memory, which it keeps when its bytes are dropped.
func (f *frame) reserve(ctx context.Context, bytes int64) error {
	f.reserved = bytes
	return f.intake.claim(ctx, f, bytes, false)
}

// claim waits until f is charged within the limit, or is the one that overdraws.
func (in *intake) claim(ctx context.Context, f *frame, cost int64, usual bool) error {
	limit := in.limit
	if !usual {
		limit -= limit / 4
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for !f.overdraws && !in.charge(f, cost, limit) {
		if !in.overdrawn {
			in.overdrawn, f.overdraws = true, true
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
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
	return nil
}

func (in *intake) charge(f *frame, cost, limit int64) bool {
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

// dropBytes gives back all but what is reserved.
func (f *frame) dropBytes() {
	if f.Buffer != nil {
		f.Release()
		f.Buffer = nil
	}
	if in := f.intake; f.holdsMemory() {
		in.mu.Lock()
		defer in.mu.Unlock()
		kept := min(f.charged, f.reserved)
		if in.lent, f.charged = in.lent-f.charged+kept, kept; f.overdraws && kept == f.reserved {
			in.overdrawn, f.overdraws = false, false
		}
		if in.waiting > 0 {
			in.freed.Fire()
		}
	}
}

func (f *frame) release() {
	f.reserved = 0
	f.dropBytes()
}
