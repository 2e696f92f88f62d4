package exec

import (
	"os"
	"sync/atomic"
	"time"
)

const (
	readBytes = 64 << 10
	// maxPipeBytes is the most that Linux lets a pipe hold. It ends the reading of a process that has
	// left the group and goes on writing.
	maxPipeBytes = 1 << 20
)

// taker is given a pipe's bytes, as outlet.Text.Take is.
type taker func(data []byte, ended bool) (patience time.Duration)

// pipe is read until finish, and not until its end, which a daemon that the command began may put off for ever.
type pipe struct {
	readEnd, writeEnd *os.File
	finishing         atomic.Bool
	done              chan struct{}
}

func openPipe(take taker) (*pipe, error) {
	readEnd, writeEnd, err := pipeEnds()
	if err != nil {
		return nil, err
	}
	p := &pipe{readEnd: readEnd, writeEnd: writeEnd, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		buffer := make([]byte, readBytes)
		p.read(buffer, take)
		p.readRest(buffer, take)
		take(nil, true)
	}()
	return p, nil
}

// read looks for finish after it sets the deadline, which would undo the interruption. While both
// ends are open here, nothing but a deadline fails a read.
func (p *pipe) read(buffer []byte, take taker) {
	for deadline := (time.Time{}); p.readEnd.SetReadDeadline(deadline) == nil && !p.finishing.Load(); {
		n, _ := p.readEnd.Read(buffer)
		if n == 0 {
			n = p.readNow(buffer) // on a busy machine the deadline can pass with bytes at hand
		}
		deadline = time.Time{}
		if patience := take(buffer[:n], false); patience > 0 {
			deadline = time.Now().Add(patience)
		}
	}
}

func (p *pipe) readRest(buffer []byte, take taker) {
	for left := maxPipeBytes; left > 0; {
		n := p.readNow(buffer)
		if n == 0 {
			return
		}
		take(buffer[:n], false)
		left -= n
	}
}

// finish returns when what the pipe holds has been taken.
func (p *pipe) finish() {
	defer p.readEnd.Close()
	defer p.writeEnd.Close()
	p.finishing.Store(true)
	_ = p.readEnd.SetReadDeadline(time.Now()) // fails only on a closed file
	<-p.done
}
