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
	queue *Queue
	age   uint64
	batch *event.Batch
	acked func()
}

// Add takes over b. A lower age leaves sooner. acked is called when a sink acknowledges the batch.
func (q *Queue) Add(age uint64, b *event.Batch, acked func()) {
	q.insert(&delivery{q, age, b, acked})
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

func (d *delivery) Batch() *event.Batch { return d.batch }

func (d *delivery) Return() { d.queue.insert(d) }

func (d *delivery) Ack() {
	d.batch.Release()
	d.acked()
}
