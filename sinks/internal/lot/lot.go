// Package lot gathers the deliveries that a sink sends together, and ends them together.
package lot

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/pipelines/component"
)

const (
	// Glance is a linger that takes only what is at hand.
	Glance = 2 * time.Millisecond
	// eventBytes is what an event counts beside its body, so that empty ones fill a lot too.
	eventBytes = 64
)

// Lot is one or more deliveries. It ends with Finish or Return.
type Lot struct {
	Deliveries []component.Delivery
	// rejected has, for each delivery, the indexes of its dead letters by reason.
	rejected map[int]map[string][]int
}

// Ref names an event of a lot.
type Ref struct{ Delivery, Event int }

// Gather adds to first what the channel gives within the linger, until the lot holds maxBytes.
func Gather(ctx context.Context, in component.Intake, first component.Delivery, maxBytes int, linger time.Duration) *Lot {
	lingering, cancel := context.WithTimeout(ctx, linger)
	defer cancel()
	go func() {
		select {
		case <-in.Draining():
			time.AfterFunc(Glance, cancel)
		case <-lingering.Done():
		}
	}()
	l := &Lot{rejected: map[int]map[string][]int{}}
	// A channel that can't go on says so again at the sink's next Take.
	for d, err := first, error(nil); err == nil; d, err = in.Take(lingering) {
		l.Deliveries = append(l.Deliveries, d)
		if maxBytes -= d.Batch().Size() + d.Batch().Len()*eventBytes; maxBytes <= 0 {
			break
		}
	}
	return l
}

// Reject marks an event for the dead-letter store.
func (l *Lot) Reject(at Ref, reason string) {
	if l.rejected[at.Delivery] == nil {
		l.rejected[at.Delivery] = map[string][]int{}
	}
	l.rejected[at.Delivery][reason] = append(l.rejected[at.Delivery][reason], at.Event)
}

// Finish stores the rejected events and acknowledges the deliveries. If ctx ends first, it returns the rest.
func (l *Lot) Finish(ctx context.Context, env component.Env) {
	for i, d := range l.Deliveries {
		delivered := d.Batch().Len()
		for _, reason := range slices.Sorted(maps.Keys(l.rejected[i])) {
			letters := d.Batch().Select(slices.Sorted(slices.Values(l.rejected[i][reason]))...)
			delivered -= letters.Len()
			err := env.DeadLetters.Put(ctx, letters, reason)
			if letters.Release(); err != nil {
				l.Deliveries = l.Deliveries[i:]
				l.Return()
				return
			}
		}
		env.Status.Count("delivered_events", int64(delivered))
		d.Ack()
	}
}

// Return hands all deliveries back.
func (l *Lot) Return() {
	for _, d := range l.Deliveries {
		d.Return()
	}
}

// UnlessStopped returns what a sink's Run should, after err.
func UnlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}
