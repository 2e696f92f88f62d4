package listen

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"
)

const (
	// quietTime is how long a connection may be silent after the stop before it is closed.
	quietTime = 200 * time.Millisecond
	// assumedUnreadBytes stands in where the system doesn't tell how much it holds.
	assumedUnreadBytes = 4 << 20
)

// errNothingAtHand is a temporary net.Error, since TLS can go on reading after one of those.
var errNothingAtHand net.Error = nothingAtHand{}

type nothingAtHand struct{}

func (nothingAtHand) Error() string   { return "nothing is at hand" }
func (nothingAtHand) Timeout() bool   { return true }
func (nothingAtHand) Temporary() bool { return true }

// socket is a connection whose reads follow the stages of a stop. While serving lasts they wait
// until the deadline; while lingering lasts, for quietTime; and then they give only what the
// kernel already holds, however long a slow channel makes that take.
type socket struct {
	*net.TCPConn
	serving, lingering context.Context
	deadline           time.Time
	// hurried makes reads fail with errNothingAtHand in place of waiting.
	hurried bool
	// established says that nothing more needs to be written, and hungUp that nothing more can be.
	established, hungUp bool
	// Once ending is set, lastBytes is how many more are to be read.
	ending    bool
	lastBytes int
}

func (s *socket) Read(p []byte) (int, error) {
	switch {
	case s.lingering.Err() != nil:
		return s.readLast(p)
	case s.hurried:
		return readNow(s.TCPConn, p)
	}
	if n, err := s.readBefore(s.deadline, p); !errors.Is(err, errStopped) {
		return n, err
	}
	return s.readLingering(p)
}

var errStopped = errors.New("the source has stopped")

// readBefore looks for the stop after it sets the deadline, which would undo an interruption.
func (s *socket) readBefore(deadline time.Time, p []byte) (int, error) {
	if err := s.SetReadDeadline(deadline); err != nil {
		return 0, err
	}
	if s.serving.Err() != nil {
		return 0, errStopped
	}
	n, err := s.TCPConn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) && s.serving.Err() != nil {
		return 0, errStopped
	}
	return n, err
}

// readLingering first hangs up, so that a sender who watches for that keeps its next messages.
func (s *socket) readLingering(p []byte) (int, error) {
	if s.established && !s.hungUp {
		s.hungUp = true
		_ = s.CloseWrite() // fails only if the sender has gone
	}
	// The stop's own interruption may still come, so a timeout counts only by the clock.
	for quiet := time.Now().Add(quietTime); time.Now().Before(quiet); {
		if err := s.SetReadDeadline(quiet); err != nil {
			return 0, err
		}
		if n, err := s.TCPConn.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
	return s.readLast(p)
}

func (s *socket) readLast(p []byte) (int, error) {
	if !s.ending {
		var known bool
		if s.lastBytes, known = unreadBytes(s.TCPConn); !known {
			s.lastBytes = assumedUnreadBytes
		}
		s.ending = true
	}
	if s.lastBytes <= 0 {
		return 0, io.EOF
	}
	n, err := readNow(s.TCPConn, p)
	if s.lastBytes -= n; errors.Is(err, errNothingAtHand) {
		err = io.EOF
	}
	return n, err
}
