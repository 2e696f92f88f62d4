package pipelines

import (
	"context"
	"sync/atomic"

	"github.com/millrace/millrace/pipelines/component"
)

// intake is a sink's side of a channel. It counts the events that the sink acknowledges.
type intake struct {
	channel  component.Channel
	draining <-chan struct{}
	acked    *atomic.Int64
}

func (in intake) Draining() <-chan struct{} { return in.draining }

func (in intake) Take(ctx context.Context) (component.Delivery, error) {
	d, err := in.channel.Take(ctx)
	if err != nil {
		return nil, err
	}
	return countedDelivery{d, int64(d.Batch().Len()), in.acked}, nil
}

type countedDelivery struct {
	component.Delivery
	events int64
	acked  *atomic.Int64
}

func (d countedDelivery) Ack() {
	d.acked.Add(d.events)
	d.Delivery.Ack()
}
