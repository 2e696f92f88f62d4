//go:build linux && soak

package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/e2e/faultrig"
)

const (
	linesPerSecond = 750 // of each stream
	writePause     = 50 * time.Millisecond
	// writesPerFile is the average, also for a connection.
	writesPerFile = 60
	// keptFiles stay though they are shipped, since a shipper that is killed reads again from its saved cursor.
	keptFiles = 5
)

// stream is one application's numbered lines.
type stream struct {
	name        string
	exactlyOnce bool
	written     atomic.Int64
}

func (s *stream) count() int { return int(s.written.Load()) }

// pace hands write the lines that are due by the clock, so that a busy machine does not thin the load.
func (s *stream) pace(ctx context.Context, prefix string, write func(text string, end int) error) error {
	for began := time.Now(); faultrig.Pause(ctx, writePause); {
		end := min(int(time.Since(began).Seconds()*linesPerSecond), s.count()+linesPerSecond)
		var text strings.Builder
		for number := s.count(); number < end; number++ {
			text.WriteString(prefix + line(s.name, number) + "\n")
		}
		if err := write(text.String(), end); err != nil {
			return fmt.Errorf("write %s: %w", s.name, err)
		}
		s.written.Store(int64(end))
	}
	return nil
}

// toFile logs to a file that it rotates, and deletes the old ones of which nothing is unread.
func (s *stream) toFile(dir string, unread func(stream string, count int) error) task {
	return func(ctx context.Context, random *rand.Rand) error {
		path, removed := filepath.Join(dir, s.name+".log"), 0
		var ends []int // of the rotated files that are left
		return s.pace(ctx, "", func(text string, end int) error {
			if err := faultrig.Append(path, text); err != nil || random.IntN(writesPerFile) > 0 {
				return err
			}
			for len(ends) >= keptFiles && unread(s.name, ends[0]) == nil {
				ends, removed = ends[1:], removed+1
				if err := faultrig.RemoveRotated(path, removed); err != nil {
					return err
				}
			}
			ends = append(ends, end)
			return faultrig.Rotate(random, path, removed+len(ends))
		})
	}
}

// toSyslog sends over one connection after another. A broken one is an error, since its receiver never stops.
func (s *stream) toSyslog(addr string) task {
	return func(ctx context.Context, random *rand.Rand) error {
		var conn net.Conn
		hangUp := func() (err error) {
			if conn != nil {
				err, conn = conn.Close(), nil
			}
			return err
		}
		err := s.pace(ctx, "<14>1 - host soak - - - ", func(text string, _ int) (err error) {
			if conn == nil {
				if conn, err = net.DialTimeout("tcp", addr, agenttest.Patience); err != nil {
					return err
				}
			}
			_ = conn.SetWriteDeadline(time.Now().Add(agenttest.Patience)) // the write reports a closed connection
			if _, err := io.WriteString(conn, text); err != nil || random.IntN(writesPerFile) > 0 {
				return err
			}
			return hangUp()
		})
		return errors.Join(err, hangUp())
	}
}
