package syslog

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/sources/internal/sourcetest"
)

func TestBothFramingsShareAPort(t *testing.T) {
	r := start(t, unchanged)
	slow := r.dial()
	for _, b := range []byte(counted("<13>1 - h a - - - 第一行\n第二行")) {
		r.send(slow, string([]byte{b}))
	}
	r.expectBodies("第一行\n第二行")
	must(t, r.send(r.dial(), "<14>Fan speed is low\n3 fans\r\nno terminator").Close())
	events := r.expectBodies("第一行\n第二行", "Fan speed is low", "3 fans", "no terminator")
	if h := events[1].Headers; h["host"] != "127.0.0.1" || h["peer"] != "127.0.0.1" {
		t.Errorf("the headers are %v", h)
	}
}

func TestLongFramesAreSplitBetweenCharactersAndMarked(t *testing.T) {
	message := "<13>Mar  3 10:00:00 h a: " + strings.Repeat("\xd6\xd0", 300_000)
	for _, stream := range []string{message + "\n", counted(message)} {
		r := start(t, func(s *settings) { s.MaxEventSize, s.Charset = 9001, "GBK" })
		r.send(r.dial(), stream+"next\n")
		events := r.expectBodies(append(slices.Repeat([]string{strings.Repeat("中", 3000)}, 100), "next")...)
		marks := slices.Concat([]string{"first"}, slices.Repeat([]string{"middle"}, 98), []string{"last"})
		for i, mark := range marks {
			if h := events[i].Headers; h["split"] != mark || h["host"] != "h" {
				t.Fatalf("piece %d has the headers %v", i, h)
			}
		}
		r.awaitCounter("split_lines", 1)
	}
}

// fill sends lines until the connection takes no more, and returns all that it took.
func fill(t *testing.T, conn net.Conn) (sent string) {
	chunk := []byte(strings.Repeat(strings.Repeat("x", 1023)+"\n", 64))
	for total := 0; total < 256<<20; total += len(chunk) {
		must(t, conn.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
		if n, err := conn.Write(chunk); errors.Is(err, os.ErrDeadlineExceeded) {
			return strings.Repeat(string(chunk), total/len(chunk)) + string(chunk[:n])
		}
	}
	t.Fatal("the sender was never slowed")
	return ""
}

func TestAFullChannelSlowsSendersAndLosesNothing(t *testing.T) {
	r := open(t, unchanged)
	r.run(r)
	conn := r.dial()
	sent := fill(t, conn)
	if read := r.counter("read_bytes"); read > batchBytes {
		t.Errorf("%d bytes were read for a full channel", read)
	}
	must(t, conn.Close())
	close(r.room)
	r.expectBodies(strings.Fields(sent)...)
}

func TestSendersPastTheLimitWaitTheirTurn(t *testing.T) {
	r := start(t, func(s *settings) { s.MaxConnections = 1 })
	first := r.send(r.dial(), "one\n")
	r.expectBodies("one")
	r.send(r.dial(), "three\n")
	r.send(first, "two\n")
	r.expectBodies("one", "two")
	r.expectLog("max_connections is reached")
	must(t, first.Close())
	r.expectBodies("one", "two", "three")
}

func TestAnIdleConnectionIsClosedAfterItsLastFrame(t *testing.T) {
	r := open(t, func(s *settings) { s.IdleTimeout = 300 * time.Millisecond })
	conn := r.send(r.dial(), "99 <13>short")
	close(r.room)
	r.run(r).expectBodies("short")
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the connection gave %v", err)
	}
	r.awaitCounter("idle_closed_connections", 1)
	r.awaitCounter("short_frames", 1)
}

func TestAStopDeliversWhatTheKernelHolds(t *testing.T) {
	r := open(t, func(s *settings) { s.MaxConnections = 1 })
	r.source.GraceTime = patience
	r.run(r)
	served := r.send(r.dial(), "a\n")
	<-r.full
	r.send(served, "b\nunterminated")
	r.send(r.dial(), "never accepted\n")
	r.cancel()
	time.AfterFunc(1500*time.Millisecond, func() { close(r.room) }) // a channel slower than the lingering
	r.stop()
	r.expectBodies("a", "b", "unterminated", "never accepted")
}

func TestAStopHangsUpAndEndsThoughASenderGoesOn(t *testing.T) {
	r := start(t, unchanged)
	conn := r.send(r.dial(), "x\n")
	r.expectBodies("x")
	r.cancel()
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the connection gave %v", err)
	}
	r.await("the connection to close", func() bool {
		_, err := io.WriteString(conn, "x\n")
		return err != nil
	})
	r.stop()
	if got := slices.Compact(sourcetest.Bodies(r.Events())); !slices.Equal(got, []string{"x"}) {
		t.Errorf("got %q", got)
	}
}

func TestAChannelThatStaysFullAtTheStopCostsACountedLoss(t *testing.T) {
	r := open(t, unchanged)
	r.source.GraceTime = time.Millisecond
	r.run(r)
	conn := r.send(r.dial(), "one\n")
	<-r.full
	r.send(conn, "two\nthree")
	r.stop()
	if events, bytes := r.counter("lost_events"), r.counter("lost_bytes"); events != 3 || bytes != 11 {
		t.Errorf("counted %d events and %d bytes as lost", events, bytes)
	}
	r.expectLog("lost at the stop")
}
