// Package queue holds what all channels share: batches that wait for a sink, and waiting itself.
package queue

import (
	"cmp"
	"slices"
	"sort"
	"sync"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// Queue hands batches out oldest first, also after some have been returned.
type Queue struct {
	// Changed is raised when a batch becomes ready. The owner may raise it for its own reasons.
	Changed Signal

	mu    sync.Mutex
	ready []*delivery
}

type delivery struct {
	queue    *Queue
	age      uint64
	batch    *event.Batch
	acked    func()
	unloaded bool
}

// Add takes over b. A lower age leaves sooner. acked is called when a sink acknowledges the batch.
func (q *Queue) Add(age uint64, b *event.Batch, acked func()) {
	q.insert(&delivery{queue: q, age: age, batch: b, acked: acked})
}

func (q *Queue) insert(d *delivery) {
	q.mu.Lock()
	at, _ := slices.BinarySearchFunc(q.ready, d, func(a, b *delivery) int { return cmp.Compare(a.age, b.age) })
	q.ready = slices.Insert(q.ready, at, d)
	q.mu.Unlock()
	q.Changed.Raise()
}

// Pop returns the oldest ready batch, or nil.
func (q *Queue) Pop() component.Delivery {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.ready) == 0 {
		return nil
	}
	oldest := q.ready[0]
	q.ready[0], q.ready = nil, q.ready[1:]
	return oldest
}

// Len returns how many batches are ready.
func (q *Queue) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.ready)
}

// AckThrough acknowledges the ready batches up to an age.
func (q *Queue) AckThrough(age uint64) {
	q.mu.Lock()
	n := sort.Search(len(q.ready), func(i int) bool { return q.ready[i].age > age })
	done := slices.Clone(q.ready[:n])
	q.ready = slices.Delete(q.ready, 0, n)
	q.mu.Unlock()
	for _, d := range done {
		d.Ack()
	}
}

// noEvents stands in for every unloaded batch. A pooled one would pin its arena.
var noEvents = new(event.Batch)

// Unload lets go of the batch of a delivery that Pop gave.
func Unload(popped component.Delivery) {
	d := popped.(*delivery)
	d.release()
	d.batch, d.unloaded = noEvents, true
}

// DropIfUnloaded empties the queue if its oldest batch must be read again, and then returns that one's age.
func (q *Queue) DropIfUnloaded() (age uint64, dropped bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.ready) == 0 || !q.ready[0].unloaded {
		return 0, false
	}
	for _, d := range q.ready {
		d.release()
	}
	age, q.ready = q.ready[0].age, nil
	return age, true
}

func (d *delivery) release() {
	if !d.unloaded {
		d.batch.Release()
	}
}

func (d *delivery) Batch() *event.Batch { return d.batch }

func (d *delivery) Return() { d.queue.insert(d) }

func (d *delivery) Ack() {
	d.release()
	d.acked()
}
