package consume

import (
	"context"
	"errors"
	"os"
	"time"
)

const (
	flushBytes = 64 << 10
	// lastWriteGrace is how long a write may still take once the command has been interrupted.
	lastWriteGrace     = time.Second
	readerPollInterval = 200 * time.Millisecond
)

var errReaderGone = errors.New("the output's reader has gone")

// output gathers printed records, and writes them without letting a stalled reader hold up an interrupt.
type output struct {
	file    *os.File
	pending []byte
}

func (o *output) full() bool { return len(o.pending) >= flushBytes }

func (o *output) flush(ctx context.Context) error {
	if len(o.pending) == 0 {
		return nil
	}
	text := o.pending
	o.pending = nil // the write keeps it, if it never returns
	written := make(chan error, 1)
	go func() {
		_, err := o.file.Write(text)
		if isBrokenPipe(err) {
			err = errReaderGone
		}
		written <- err
	}()
	select {
	case err := <-written:
		o.pending = text[:0]
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-written:
		return err
	case <-time.After(lastWriteGrace):
		return ctx.Err()
	}
}

// checkReader fails once the other end of a pipe has closed. A write would tell us too, but
// on a quiet topic `agent consume | head` would wait for one.
func (o *output) checkReader() error {
	raw, err := o.file.SyscallConn()
	if err != nil {
		return err
	}
	closed := false
	err = raw.Control(func(fd uintptr) { closed = hasLostReader(fd) })
	if closed {
		return errReaderGone
	}
	return err
}
