package main

import (
	"context"
	"log"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// storedPartitions hold what is stored before a kill.
const storedPartitions = 4

// benchStart times a lone broker from its launch to its first acknowledged record.
func benchStart(ctx context.Context, r *rig, out *report) error {
	products := []product{millrace, apache}
	empty, killed := make([]series, len(products)), make([]series, len(products))
	for run := 1; run <= r.runs; run++ {
		for _, i := range turns(run, len(products)) {
			err := r.withIdleFleet(products[i], 1, func(f *fleet) error {
				seconds, err := (&feed{fleet: f, topic: "first", ends: make([]int64, 1)}).timeStart(ctx)
				empty[i] = append(empty[i], seconds)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	for i, p := range products { // one after the other, to spare the disk
		err := r.withStore(ctx, p, r.storedGB, func(ctx context.Context, topic *feed) (err error) {
			killed[i], err = topic.timeRestarts(ctx, r.runs)
			return err
		})
		if err != nil {
			return err
		}
	}
	out.paragraph("## Start")
	out.paragraph("Seconds from a lone broker's launch until each partition has acknowledged a record. Medians and ranges of %d runs.", r.runs)
	out.table([]string{"broker", "empty", "after kill -9, with " + tenths(r.storedGB) + " GB stored"},
		[]string{products[0].name, empty[0].spread(hundredths), killed[0].spread(hundredths)},
		[]string{products[1].name, empty[1].spread(hundredths), killed[1].spread(hundredths)})
	out.targets(
		atMost("empty: time ÷ Apache Kafka's", empty[0].median()/empty[1].median(), 0.1),
		below("after kill -9: seconds", killed[0].median(), 2))
	return nil
}

// withStore lends the job a lone broker's topic of so many gigabytes, and then checks all of it.
func (r *rig) withStore(ctx context.Context, p product, gb float64, job func(context.Context, *feed) error) error {
	return r.withFleet(ctx, p, 1, func(f *fleet) error {
		return f.withFeed(ctx, storedPartitions, nil, func(ctx context.Context, topic *feed) error {
			log.Printf("storing %g GB in %s", gb, f.name)
			if err := topic.write(ctx, int(gb*1e9)/recordBytes); err != nil {
				return err
			}
			if err := job(ctx, topic); err != nil {
				return err
			}
			return topic.readAll(ctx)
		})
	})
}

// timeRestarts kills the brokers straight after a write, and starts them again.
func (f *feed) timeRestarts(ctx context.Context, runs int) (times series, err error) {
	for range runs {
		f.Kill()
		seconds, err := f.timeStart(ctx)
		if err != nil {
			return nil, err
		}
		times = append(times, seconds)
	}
	return times, nil
}

// timeStart launches the brokers, and returns the seconds until each partition has taken a record.
func (f *feed) timeStart(ctx context.Context) (seconds float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	group.Go(f.Start)
	group.Go(func() error {
		err := await(ctx, f.name+" to listen", func() (bool, error) {
			conn, err := net.Dial("tcp", f.Addrs()[0])
			return err == nil && conn.Close() == nil, nil
		})
		if err == nil {
			err = f.write(ctx, len(f.ends), append([]kgo.Opt{kgo.AllowAutoTopicCreation()}, eager...)...)
		}
		seconds = time.Since(start).Seconds()
		log.Printf("%s started in %.2f s", f.name, seconds)
		return err
	})
	err = group.Wait()
	return seconds, err
}
