package server

import (
	"bytes"
	"io"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/broker/internal/buffer"
)

func TestAStrangerGetsLittleRoomAndTime(t *testing.T) {
	run(t, true, func(r *rig) {
		r.dial().offer(request(sum, 0, smallRequestBytes+1)).expectEndAfter(0)
		r.expectLog("the limit before logging in is 16384")

		chatty, user := r.dial(), r.dial()
		user.ask(request(logIn, 0, 5))
		time.Sleep(loginTimeout - time.Second)
		chatty.ask(request(sum, 0, smallRequestBytes))
		chatty.expectEndAfter(time.Second)
		r.expectLog("it has not logged in within 30s")
		user.ask(request(sum, 0, smallRequestBytes+1))
	})
}

func TestSilenceEndsAConnectionUnlessItWaitsForUs(t *testing.T) {
	run(t, false, func(r *rig) {
		polling := r.dial().offer(request(poll, 0, 5))
		r.dial().expectEndAfter(r.config.IdleTimeout)
		r.dial().offer(request(sum, 0, 100)[:50]).expectEndAfter(stallTimeout)
		r.dial().offer(request(sum, 0, 5)).expectEndAfter(stallTimeout) // it does not read
		r.dial().offer([]byte{0x7f, 0, 0, 0}).expectEndAfter(0)
		r.expectLog("socket.request.max.bytes is 104857600")
		if !polling.isOpen() {
			r.t.Error("a long poll was cut")
		}
	})
}

func TestRequestsThatTogetherExceedTheMemoryAllArriveWhole(t *testing.T) {
	run(t, false, func(r *rig) {
		var clients sync.WaitGroup
		for _, size := range []int{smallRequestBytes + 1, 1 << 20, usualRequestBytes, usualRequestBytes + 1, 5 << 20, 5 << 20, queuedBytes + 1} {
			clients.Go(func() {
				if took := r.dial().ask(request(sum, 0, size)); took > 0 {
					r.t.Errorf("%d bytes waited for %s", size, took)
				}
			})
		}
		clients.Wait()
	})
}

func TestClientsThatDeclareMuchAndStallDelayNoUsualRequest(t *testing.T) {
	run(t, false, func(r *rig) {
		usual, huge := request(sum, 0, usualRequestBytes), request(sum, 0, 20<<20)
		for range 10 {
			r.dial().offer(usual[:100])
		}
		for range 10 {
			r.dial().offer(huge[:3<<20])
		}
		if took := r.dial().ask(request(sum, 0, 1<<20)); took > 0 {
			r.t.Errorf("it waited for %s", took)
		}
	})
}

func TestASlowClientIsCutOnlyWhenItsMemoryIsWanted(t *testing.T) {
	run(t, false, func(r *rig) {
		frame := request(sum, 0, usualRequestBytes)
		var slow []client
		for range queuedBytes/usualRequestBytes + 1 { // the last overdraws
			c := r.dial()
			_, _ = c.Write(frame[:len(frame)-1000])
			slow = append(slow, c)
		}
		for range 10 {
			time.Sleep(stallTimeout / 2)
			for _, c := range slow {
				if _, err := c.Write([]byte{0}); err != nil {
					r.t.Fatalf("with nobody waiting: %v", err)
				}
			}
		}
		if took := r.dial().ask(request(sum, 0, smallRequestBytes)); took > 0 {
			r.t.Errorf("a small request waited for %s", took)
		}
		if took := r.dial().ask(frame); took == 0 || took > piecePatience {
			r.t.Errorf("a large request waited for %s", took)
		}
		r.expectLog(errSlow.Error())
	})
}

func TestLongPollsGiveUpTheMemoryThatOthersWant(t *testing.T) {
	run(t, false, func(r *rig) {
		reading := r.dial().offer(request(poll, queuedBytes/2, 5))
		go func() { _, _ = io.Copy(io.Discard, reading) }()
		r.dial().offer(request(poll, queuedBytes, 5))
		if took := r.dial().ask(request(pipeline, queuedBytes/2, 5)); took != piecePatience {
			r.t.Errorf("it waited for %s", took)
		}
		if time.Sleep(2 * buffer.Patience); !reading.isOpen() {
			r.t.Error("a client that took its answer was cut")
		}
	})
}

func TestPipelinedRequestsKeepTheirShareUntilTheyAreAnswered(t *testing.T) {
	run(t, false, func(r *rig) {
		const each = queuedBytes / 8
		deaf := r.dial().offer(bytes.Repeat(request(pipeline, each, 5), maxPipelined))
		if lent := r.intake.lentNow(); lent != queuedBytes/4*3 {
			r.t.Errorf("%d bytes are lent", lent)
		}
		time.Sleep(buffer.Patience + piecePatience)
		if r.expectLog(errSlow.Error()); deaf.isOpen() {
			r.t.Error("a client that reads nothing is still served")
		}
	})
}

func (in *intake) lentNow() int64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.lent
}

func TestTheOldestUnreadReplyMakesRoomForTheNext(t *testing.T) {
	run(t, false, func(r *rig) {
		large := request(verbose, unsentBytes/2, 5)
		first, second := r.dial().offer(large), r.dial().offer(large)
		if !first.isOpen() {
			r.t.Error("a reply that fits was cut")
		}
		if third := r.dial().offer(large); first.isOpen() || !second.isOpen() || !third.isOpen() {
			r.t.Errorf("open: %t, %t, %t", first.isOpen(), second.isOpen(), third.isOpen())
		}
		r.expectLog("left a reply unread")
	})
}

func TestConnectionsAreCountedOverallAndByAddress(t *testing.T) {
	c := newCensus(Config{MaxConnections: 3, MaxPerHost: 2})
	one, other := netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("127.0.0.2")
	expect := func(host netip.Addr, refusal string) {
		t.Helper()
		if err := c.enter(host); (err == nil) != (refusal == "") || err != nil && !strings.HasPrefix(err.Error(), refusal) {
			t.Fatalf("got %v, want %q", err, refusal)
		}
	}
	expect(one, "")
	expect(one, "")
	expect(one, "max.connections.per.ip are open")
	expect(other, "")
	expect(other, "max.connections are open")
	c.leave(other)
	c.leave(one)
	if expect(one, ""); len(c.byHost) != 1 {
		t.Errorf("it remembers %v", c.byHost)
	}
}

func TestConnectionsLeaveDescriptorsToTheLogs(t *testing.T) {
	const endless = 1<<31 - 1
	if c := newCensus(Config{MaxConnections: endless, MaxPerHost: endless}); c.max >= endless || c.maxPerHost > c.max || !strings.Contains(c.why, "open files") {
		t.Errorf("the limits are %d and %d%s", c.max, c.maxPerHost, c.why)
	}
}
