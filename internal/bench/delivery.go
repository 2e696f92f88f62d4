package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	deliveryBytesASecond = 20_000_000
	deliveryGap          = time.Second * recordBytes / deliveryBytesASecond
	// deliveryLeadIn records let the clients connect, and are not counted.
	deliveryLeadIn = int(time.Second / deliveryGap)
)

// benchDelivery times each record from producer to consumer, on our brokers and on Apache Kafka's.
func benchDelivery(ctx context.Context, r *rig, out *report) error {
	var rows [][]string
	var targets []target
	for _, size := range []int{1, clusterSize} {
		copies := english.Plural(size, "copy", "copies")
		err := r.withRivals(ctx, size, func(ours, theirs *fleet) error {
			p50, p99, err := r.raceDeliveries(ctx, entrant{fleet: ours}, entrant{fleet: theirs, topic: fsyncing}, entrant{fleet: theirs})
			if err != nil {
				return err
			}
			for i, name := range []string{ours.name, theirs.name + ", flush.messages=1", theirs.name + ", no fsync"} {
				rows = append(rows, []string{copies, name, p50[i].spread(tenths), p99[i].spread(tenths)})
			}
			targets = append(targets, atMost(copies+": p99 ÷ Apache Kafka's with flush.messages=1", p99[0].median()/p99[1].median(), 1))
			return nil
		})
		if err != nil {
			return err
		}
	}
	out.paragraph("## From producer to consumer")
	out.paragraph("Records of %d bytes to one partition at %d MB a second, acks=all and no linger. Medians and ranges of %d runs of %s.",
		recordBytes, deliveryBytesASecond/1_000_000, r.runs, r.latencyTime)
	out.table([]string{"topic", "broker", "p50, ms", "p99, ms"}, rows...)
	out.targets(targets...)
	return nil
}

// raceDeliveries returns the figures in the entrants' order. Run 0 is one more warm-up.
func (r *rig) raceDeliveries(ctx context.Context, entrants ...entrant) (p50, p99 []series, err error) {
	p50, p99 = make([]series, len(entrants)), make([]series, len(entrants))
	for run := 0; run <= r.runs; run++ {
		for _, i := range turns(run, len(entrants)) {
			err := entrants[i].withFeed(ctx, 1, entrants[i].topic, func(ctx context.Context, topic *feed) error {
				millis, err := topic.deliver(ctx, deliveryLeadIn+int(r.latencyTime/deliveryGap))
				if err == nil && run > 0 {
					millis = millis[deliveryLeadIn:]
					p50[i], p99[i] = append(p50[i], millis.percentile(50)), append(p99[i], millis.percentile(99))
					log.Printf("run %d of %d, entrant %d, %s: p99 %.1f ms", run, r.runs, i+1, topic.name, p99[i][run-1])
				}
				return err
			})
			if err != nil {
				return nil, nil, fmt.Errorf("run %d: %w", run, err)
			}
		}
	}
	return p50, p99, nil
}

// deliver returns each record's milliseconds from when it was due to be sent, so that a stalled producer hides nothing.
func (f *feed) deliver(ctx context.Context, count int) (millis series, err error) {
	start, before := time.Now(), f.records()
	due := func(i int) time.Time { return start.Add(time.Duration(i) * deliveryGap) }
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return f.read(ctx, before+count, func(total int) {
			for now := time.Now(); len(millis) < total-before; {
				millis = append(millis, now.Sub(due(len(millis))).Seconds()*1000)
			}
		})
	})
	group.Go(func() error {
		return f.produce(ctx, func(ctx context.Context, send func(int)) {
			for i := 0; i < count && ctx.Err() == nil; i++ {
				time.Sleep(time.Until(due(i)))
				send(0)
			}
		}, kgo.ProducerLinger(0))
	})
	err = group.Wait()
	return millis, err
}
