package peer

import (
	"context"
	"sync"
)

// linksPerBroker is the limit on a pool's requests in flight to one broker. Others wait.
const linksPerBroker = 32

// Pool keeps links open for requests that are frequent, and harmless to repeat: a failure does not tell
// whether one arrived. It is safe for concurrent use.
type Pool struct {
	node *Node

	mu     sync.Mutex
	slots  map[int32]chan struct{}
	idle   map[int32][]*Link
	closed bool
}

// NewPool returns a pool that the caller must Close.
func (n *Node) NewPool() *Pool {
	return &Pool{node: n, slots: map[int32]chan struct{}{}, idle: map[int32][]*Link{}}
}

// Call is Link.Call.
func (p *Pool) Call(ctx context.Context, to int32, kind Kind, request, reply any) error {
	slots := p.slotsFor(to)
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	link := p.take(to)
	defer p.put(link)
	return link.Call(ctx, kind, request, reply)
}

func (p *Pool) slotsFor(to int32) chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.slots[to] == nil {
		p.slots[to] = make(chan struct{}, linksPerBroker)
	}
	return p.slots[to]
}

func (p *Pool) take(to int32) *Link {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle[to]
	if len(idle) == 0 {
		return p.node.Link(to)
	}
	p.idle[to] = idle[:len(idle)-1]
	return idle[len(idle)-1]
}

// put takes a link that has broken for a sign that the idle ones to that broker are dead too.
func (p *Pool) put(link *Link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle[link.to] = append(p.idle[link.to], link); link.open == nil || p.closed {
		p.hangUp(link.to)
	}
}

func (p *Pool) hangUp(to int32) {
	for _, link := range p.idle[to] {
		link.Close()
	}
	delete(p.idle, to)
}

// Close hangs up each link, at once or when its request has ended.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for to := range p.idle {
		p.hangUp(to)
	}
}
