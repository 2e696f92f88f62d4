//go:build linux

package cluster

import (
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
)

// route is the way from the broker that dials to the one that listens.
type route struct{ from, to int32 }

// network puts a proxy on each route between brokers. Clients reach every broker directly.
type network struct {
	t       *testing.T
	proxies map[route]*proxy
	weather map[route]weather
	up      map[int32]bool
}

func newNetwork(t *testing.T, brokers []*agenttest.Broker) *network {
	n := &network{t, map[route]*proxy{}, map[route]weather{}, map[int32]bool{}}
	for _, from := range brokers {
		for _, to := range brokers {
			if from != to {
				p := newProxy(agenttest.FreeAddr(t), to.ClusterAddr)
				t.Cleanup(p.close)
				n.proxies[route{from.ID, to.ID}], from.Members[to.ID] = p, p.addr
			}
		}
	}
	return n
}

// set changes the weather on some routes, and returns what clears it.
func (n *network) set(changes map[route]weather) (mend func()) {
	maps.Copy(n.weather, changes)
	n.apply()
	return func() {
		for r := range changes {
			delete(n.weather, r)
		}
		n.apply()
	}
}

// setUp tells whether a broker runs. The routes to one that does not must refuse, as its port does.
func (n *network) setUp(id int32, up bool) {
	n.up[id] = up
	n.apply()
}

func (n *network) apply() {
	for r, p := range n.proxies {
		w := n.weather[r]
		if !n.up[r.to] && !w.holdRequests && !w.holdReplies {
			w.refuse = true
		}
		must(n.t, p.set(w))
	}
}

// between returns the same weather for all routes between one broker and some others.
func between(w weather, one *member, others ...*member) map[route]weather {
	changes := map[route]weather{}
	for _, other := range others {
		changes[route{one.ID, other.ID}], changes[route{other.ID, one.ID}] = w, w
	}
	return changes
}

// A proxy that passed all would leave the fault run clean, and worthless.
func TestProxyHoldsResetsAndRefuses(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer server.Close()
	p := newProxy(agenttest.FreeAddr(t), server.Addr().String())
	defer p.close()
	must(t, p.set(weather{holdReplies: true}))
	caller, err := net.Dial("tcp", p.addr)
	must(t, err)
	defer caller.Close()
	callee, err := server.Accept()
	must(t, err)
	defer callee.Close()
	expect := func(conn net.Conn, within time.Duration, want error) {
		t.Helper()
		must(t, conn.SetReadDeadline(time.Now().Add(within)))
		if _, err := io.ReadFull(conn, make([]byte, 1)); !errors.Is(err, want) {
			t.Fatalf("read: got %v, want %v", err, want)
		}
	}
	for _, conn := range []net.Conn{caller, callee} {
		_, err := conn.Write([]byte{1})
		must(t, err)
	}

	expect(callee, agenttest.Patience, nil)
	expect(caller, 50*time.Millisecond, os.ErrDeadlineExceeded)
	must(t, p.set(weather{}))
	expect(caller, agenttest.Patience, nil)
	must(t, p.set(weather{refuse: true}))
	if _, err := caller.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, io.EOF) {
		t.Errorf("read: got %v, want the connection's end", err)
	}
	if _, err := net.Dial("tcp", p.addr); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("dial: got %v, want a refusal", err)
	}
}
