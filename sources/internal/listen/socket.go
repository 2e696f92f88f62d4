package listen

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/sources/internal/outlet"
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
	// lent, if set, says that the next source can take the connection over. Then the stop makes reads fail
	// with errNothingAtHand; while finishing, they first wait for quietTime.
	lent      *atomic.Bool
	finishing bool
	// established says that nothing more needs to be written, and hungUp that nothing more can be.
	established, hungUp bool
	// Once ending is set, lastBytes is how many more are to be read.
	ending    bool
	lastBytes int
}

func (s *socket) Read(p []byte) (int, error) {
	switch {
	case s.finishing:
		return s.readSoon(p)
	case s.isPassing():
		return 0, errNothingAtHand
	case s.lingering.Err() != nil:
		return s.readLast(p)
	case s.hurried:
		return readNow(s.TCPConn, p)
	}
	switch n, err := s.readBefore(s.deadline, p); {
	case !errors.Is(err, errStopped):
		return n, err
	case s.isPassing():
		return 0, errNothingAtHand
	}
	return s.readLingering(p)
}

func (s *socket) isPassing() bool {
	return s.established && s.lent != nil && s.lent.Load() && s.serving.Err() != nil
}

// stop begins the stop for this connection alone.
func (s *socket) stop() (release context.CancelFunc) {
	stopped, cancel := context.WithCancel(s.serving)
	cancel()
	s.serving, s.lent = stopped, nil
	s.lingering, release = outlet.Outlive(stopped, lingerTime)
	return release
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
	if n, err := s.readSoon(p); !errors.Is(err, errNothingAtHand) {
		return n, err
	}
	return s.readLast(p)
}

// readSoon waits for quietTime.
func (s *socket) readSoon(p []byte) (int, error) {
	// The stop's own interruption may still come, so a timeout counts only by the clock.
	for quiet := time.Now().Add(quietTime); time.Now().Before(quiet); {
		if err := s.SetReadDeadline(quiet); err != nil {
			return 0, err
		}
		if n, err := s.TCPConn.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
	return 0, errNothingAtHand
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
