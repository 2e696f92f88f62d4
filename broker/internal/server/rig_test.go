package server

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A request's first byte says what the session does, and the next four are a number for that.
const (
	sum      = iota // answer with the request's checksum
	logIn           // the same, and lift the limits on strangers
	poll            // reserve so many bytes, and answer only when hurried
	pipeline        // reserve so many bytes, and let the next request begin
	verbose         // answer with so many bytes
)

const queuedBytes = 8 << 20

type fakeSession struct{ stranger bool }

func (s *fakeSession) LoggedIn() bool { return !s.stranger }

func (s *fakeSession) Begin(frame []byte, reserve func(int) error) (call Call, err error) {
	if len(frame) < 5 {
		return call, errors.New("too short")
	}
	kind, number := frame[0], int(binary.BigEndian.Uint32(frame[1:]))
	answer := binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(frame))
	switch kind {
	case logIn:
		s.stranger = false
	case poll, pipeline:
		err = reserve(number)
	case verbose:
		answer = make([]byte, number)
	}
	return Call{Pipelined: kind == pipeline, Finish: func(ctx context.Context) (Reply, error) {
		if kind == poll {
			<-ctx.Done()
		}
		return Reply{Parts: net.Buffers{answer}}, nil
	}}, err
}

// rig is a server on the clock of a synctest bubble.
type rig struct {
	*Server
	t *testing.T

	mu  sync.Mutex
	log bytes.Buffer
}

func (r *rig) Write(text []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(text)
}

func (r *rig) expectLog(want string) {
	r.t.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !strings.Contains(r.log.String(), want) {
		r.t.Errorf("the log lacks %q:\n%s", want, &r.log)
	}
}

// run also checks that all memory comes back.
func run(t *testing.T, strangers bool, body func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r, ready := &rig{t: t}, make(chan struct{})
		close(ready)
		r.Server = Serve(nil, Config{
			Open: func(Client) Session { return &fakeSession{strangers} }, Ready: ready, Logger: slog.New(slog.NewTextHandler(r, nil)),
			MaxRequestBytes: 100 << 20, QueuedBytes: queuedBytes, MaxConnections: 1, MaxPerHost: 1, IdleTimeout: 10 * time.Minute,
		})
		defer func() {
			if err := r.Close(); err != nil || r.intake.lent != 0 || r.intake.overdrawn || r.outbox.bytes != 0 {
				t.Errorf("after Close: %v; %d bytes lent, overdrawn: %t, %d bytes unsent", err, r.intake.lent, r.intake.overdrawn, r.outbox.bytes)
			}
			time.Sleep(time.Minute) // for the clients to notice
		}()
		body(r)
	})
}

type client struct {
	net.Conn
	t     *testing.T
	ended chan struct{} // closed when the server is done with it
}

func (r *rig) dial() client {
	near, far := net.Pipe()
	c := client{near, r.t, make(chan struct{})}
	go func() {
		defer close(c.ended)
		r.Adopt(far)
	}()
	return c
}

// request returns a frame of size bytes after its length.
func request(kind byte, number, size int) []byte {
	frame := make([]byte, lengthBytes+size)
	for i := 0; i < len(frame); i += 997 {
		frame[i] = byte(i)
	}
	binary.BigEndian.PutUint32(frame, uint32(size))
	frame[lengthBytes] = kind
	binary.BigEndian.PutUint32(frame[lengthBytes+1:], uint32(number))
	return frame
}

// offer writes as much as the server takes, now or later.
func (c client) offer(data []byte) client {
	go func() { _, _ = c.Write(data) }()
	synctest.Wait()
	return c
}

// ask returns how long the right answer took.
func (c client) ask(frame []byte) time.Duration {
	c.t.Helper()
	began, answer := time.Now(), make([]byte, 4)
	_, err := c.Write(frame)
	if err == nil {
		_, err = io.ReadFull(c, answer)
	}
	if err != nil || binary.BigEndian.Uint32(answer) != crc32.ChecksumIEEE(frame[lengthBytes:]) {
		c.t.Errorf("the answer to %d bytes is %x, %v", len(frame), answer, err)
	}
	return time.Since(began)
}

func (c client) isOpen() bool {
	synctest.Wait()
	select {
	case <-c.ended:
		return false
	default:
		return true
	}
}

func (c client) expectEndAfter(want time.Duration) {
	c.t.Helper()
	began := time.Now()
	if <-c.ended; time.Since(began) != want {
		c.t.Errorf("the connection ended after %s, not %s", time.Since(began), want)
	}
}
