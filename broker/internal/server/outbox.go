package server

import (
	"container/list"
	"fmt"
	"net"
	"sync"
)

// unsentBytes is the limit on the large replies that are not yet sent, but for those with memory of their own.
const unsentBytes = 32 << 20

var errUnread = fmt.Errorf("it has left a reply unread for longer than any other client, and %d bytes of replies wait", unsentBytes)

// outbox bounds the memory of replies, whose size is known only once they are made. Nobody waits for
// it: the connections with the oldest replies are cut.
type outbox struct {
	mu      sync.Mutex
	replies list.List // of *unsent, oldest first
	bytes   int
}

type unsent struct {
	bytes int
	cut   func(error)
}

// hold counts a reply until sent is called. It never cuts the latest one, however large.
func (o *outbox) hold(parts net.Buffers, cut func(error)) (sent func()) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if size <= lightBytes {
		return func() {}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.bytes += size; o.bytes > unsentBytes && o.replies.Len() > 0; {
		go o.remove(o.replies.Front()).cut(errUnread) // which logs
	}
	place := o.replies.PushBack(&unsent{size, cut})
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.remove(place)
	}
}

// remove may be repeated.
func (o *outbox) remove(place *list.Element) *unsent {
	reply := o.replies.Remove(place).(*unsent)
	o.bytes, reply.bytes = o.bytes-reply.bytes, 0
	return reply
}
