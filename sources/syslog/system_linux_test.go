package syslog

import (
	"strings"
	"testing"

	"github.com/millrace/millrace/sources/internal/listen"
)

func TestEveryDatagramIsDeliveredOrCounted(t *testing.T) {
	r := open(t, func(s *settings) { s.Protocol, s.ReceiveBuffer = listen.UDP, 16<<10 })
	conn := r.send(r.run(r).dial(), "first")
	<-r.full
	const burst = 500
	for range burst {
		r.send(conn, "more")
	}
	r.expectLog("the kernel dropped datagrams")
	close(r.room)
	r.stop()
	if delivered, dropped := len(r.Events()), r.counter("dropped_datagrams"); delivered+dropped != 1+burst {
		t.Errorf("of %d, %d were delivered and %d counted", 1+burst, delivered, dropped)
	}
}

func TestAUnixDatagramCanBeLongerThanUDPAllows(t *testing.T) {
	r, long := start(t, unixAt(socketPath(t))), strings.Repeat("x", 150_000)
	r.send(r.dial(), long)
	r.expectBodies(long)
}
