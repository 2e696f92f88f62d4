//go:build linux

package cluster

import (
	"net"
	"sync"
	"time"
)

// weather is what a proxy does to traffic. The zero value passes it on.
type weather struct {
	// Held bytes arrive once the weather changes, as TCP would have it after lost packets.
	holdRequests, holdReplies bool
	reset                     bool // every connection, old or new
	refuse                    bool // reset, and nobody listens
	delay                     time.Duration
}

var blackHole = weather{holdRequests: true, holdReplies: true}

// barriers holds the ways to keep traffic from passing.
var barriers = map[string]weather{"black hole": blackHole, "reset": {reset: true}, "refusal": {refuse: true}}

// proxy carries the connections that one broker makes to another.
type proxy struct {
	addr, target string
	workers      sync.WaitGroup

	mu       sync.Mutex
	changed  *sync.Cond
	weather  weather
	listener net.Listener // nil while it refuses
	conns    map[net.Conn]bool
}

// newProxy returns a proxy that refuses.
func newProxy(addr, target string) *proxy {
	p := &proxy{addr: addr, target: target, weather: weather{refuse: true}, conns: map[net.Conn]bool{}}
	p.changed = sync.NewCond(&p.mu)
	return p
}

func (p *proxy) set(w weather) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.weather = w
	p.changed.Broadcast()
	switch {
	case w.refuse && p.listener != nil:
		err, p.listener = p.listener.Close(), nil
	case !w.refuse && p.listener == nil:
		if p.listener, err = net.Listen("tcp", p.addr); err == nil {
			listener := p.listener
			p.workers.Go(func() { p.accept(listener) })
		}
	}
	if w.reset || w.refuse {
		for conn := range p.conns {
			abort(conn)
		}
		clear(p.conns)
	}
	return err
}

func (p *proxy) close() {
	_ = p.set(weather{refuse: true}) // which only closes
	p.workers.Wait()
}

func (p *proxy) accept(listener net.Listener) {
	for {
		caller, err := listener.Accept()
		if err != nil {
			return
		}
		p.workers.Go(func() { p.serve(caller) })
	}
}

func (p *proxy) serve(caller net.Conn) {
	callee, err := net.Dial("tcp", p.target)
	if err != nil {
		abort(caller)
		return
	}
	defer p.forget(caller, callee)
	if !p.admit(caller, callee) {
		return
	}
	var pumps sync.WaitGroup
	pumps.Go(func() { p.pump(callee, caller, func(w weather) bool { return w.holdRequests }) })
	p.pump(caller, callee, func(w weather) bool { return w.holdReplies })
	pumps.Wait()
}

func (p *proxy) admit(caller, callee net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[caller], p.conns[callee] = true, true
	return !p.weather.reset && !p.weather.refuse
}

func (p *proxy) forget(conns ...net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range conns {
		abort(conn)
		delete(p.conns, conn)
	}
}

// pump copies one direction. The end of the connection is held and delayed as its bytes are.
func (p *proxy) pump(to, from net.Conn, held func(weather) bool) {
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, readErr := from.Read(buffer)
		time.Sleep(p.await(held).delay)
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

func (p *proxy) await(held func(weather) bool) weather {
	p.mu.Lock()
	defer p.mu.Unlock()
	for held(p.weather) {
		p.changed.Wait()
	}
	return p.weather
}

// abort closes a connection with a reset.
func abort(conn net.Conn) {
	_ = conn.(*net.TCPConn).SetLinger(0) // both fail only if it is closed already
	_ = conn.Close()
}
