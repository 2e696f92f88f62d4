package main

import (
	"context"
	"fmt"
	"log"

	"github.com/dustin/go-humanize/english"
	"github.com/twmb/franz-go/pkg/kgo"
)

// An entrant is one product's brokers, and the way that they are written to.
type entrant struct {
	*fleet
	topic    map[string]string
	producer []kgo.Opt
}

var (
	leaderAck = []kgo.Opt{kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(5)}
	// fsyncing makes Apache Kafka sync before it answers, as we do.
	fsyncing = map[string]string{"flush.messages": "1"}
)

// A pace holds an entrant's figures for one kind of work, one for each run.
type pace struct{ mibASecond, cpuPerGiB series }

func (p *pace) add(records int, spent sample) {
	mib := float64(records) * recordBytes / (1 << 20)
	p.mibASecond = append(p.mibASecond, mib/spent.wall.Seconds())
	p.cpuPerGiB = append(p.cpuPerGiB, spent.cpu.Seconds()/mib*1024)
}

// A heat is one entrant's runs.
type heat struct{ produce, fetch pace }

// withRivals lends the job both products' brokers, warmed up. They take turns, and the others idle meanwhile.
func (r *rig) withRivals(ctx context.Context, size int, job func(ours, theirs *fleet) error) error {
	return r.withFleet(ctx, millrace, size, func(ours *fleet) error {
		return r.withFleet(ctx, apache, size, func(theirs *fleet) error {
			for _, f := range []*fleet{ours, theirs} {
				if err := f.warmUp(ctx); err != nil {
					return err
				}
			}
			return job(ours, theirs)
		})
	})
}

// warmUp sends so many small requests that a JVM compiles the code which serves them.
func (f *fleet) warmUp(ctx context.Context) error {
	const requests = 30_000
	log.Printf("warming up %s", f.name)
	return f.withFeed(ctx, 1, nil, func(ctx context.Context, topic *feed) error {
		if err := topic.write(ctx, requests, kgo.ProducerBatchMaxBytes(2*recordBytes)); err != nil {
			return err
		}
		return topic.read(ctx, requests, func(int) {}, kgo.FetchMaxPartitionBytes(2*recordBytes))
	})
}

// benchThroughput writes and reads a topic as fast as one client can, on our brokers and on Apache Kafka's.
func benchThroughput(ctx context.Context, r *rig, out *report) error {
	out.paragraph("## Broker throughput")
	out.paragraph("One franz-go client writes %s records of %d bytes, and then reads them. Medians and ranges of %d runs, in MiB a second; "+
		"CPU is that of all brokers.", grouped(float64(r.records)), recordBytes, r.runs)
	for _, size := range []int{1, clusterSize} {
		err := r.withRivals(ctx, size, func(ours, theirs *fleet) error { return r.raceBrokers(ctx, out, ours, theirs) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) raceBrokers(ctx context.Context, out *report, ours, theirs *fleet) error {
	var rows [][]string
	var targets []target
	copies := english.Plural(len(ours.Addrs()), "copy", "copies")
	for _, partitions := range []int{1, 32} {
		heats, err := r.runHeats(ctx, partitions,
			entrant{fleet: ours, producer: leaderAck}, entrant{fleet: theirs, producer: leaderAck},
			entrant{fleet: ours}, entrant{fleet: theirs, topic: fsyncing}, entrant{fleet: theirs})
		if err != nil {
			return err
		}
		compare := func(work string, our, their pace) (what string, ratio float64) {
			what = fmt.Sprintf("%s, %s: %s", copies, english.Plural(partitions, "partition", "partitions"), work)
			ratio = our.mibASecond.median() / their.mibASecond.median()
			rows = append(rows, []string{
				what, our.mibASecond.spread(grouped), their.mibASecond.spread(grouped), hundredths(ratio),
				hundredths(our.cpuPerGiB.median()), hundredths(their.cpuPerGiB.median()),
			})
			return what, ratio
		}
		require := func(what string, ratio float64) {
			targets = append(targets, atLeast(what+" ÷ Apache Kafka", ratio, 1))
			out.plot("Broker: throughput ÷ Apache Kafka's (more is better)", what, ratio)
		}
		require(compare("acks=1", heats[0].produce, heats[1].produce))
		require(compare("acks=all, both fsync", heats[2].produce, heats[3].produce))
		compare("acks=all, only we fsync", heats[2].produce, heats[4].produce)
		require(compare("fetch", heats[2].fetch, heats[4].fetch))
	}
	out.table([]string{"work", ours.name, theirs.name, "ratio", "our CPU s per GiB", "Kafka's"}, rows...)
	ourPeak, err := ours.measure(func() error { return nil })
	if err != nil {
		return err
	}
	theirPeak, err := theirs.measure(func() error { return nil })
	if err != nil {
		return err
	}
	out.paragraph("Peak RSS of all brokers together: %s MiB, and Apache Kafka's %s.", grouped(ourPeak.peakMiB()), grouped(theirPeak.peakMiB()))
	out.targets(append(targets, atMost(copies+": peak RSS ÷ Apache Kafka's", ourPeak.peakMiB()/theirPeak.peakMiB(), 0.25))...)
	return nil
}

// runHeats returns the figures in the entrants' order. Run 0 is one more warm-up.
func (r *rig) runHeats(ctx context.Context, partitions int, entrants ...entrant) ([]heat, error) {
	heats := make([]heat, len(entrants))
	for run := 0; run <= r.runs; run++ {
		for _, i := range turns(run, len(entrants)) {
			e := entrants[i]
			err := e.withFeed(ctx, partitions, e.topic, func(ctx context.Context, topic *feed) error {
				written, read, err := topic.writeAndRead(ctx, r.records, e.producer...)
				if run > 0 {
					heats[i].produce.add(r.records, written)
					heats[i].fetch.add(topic.records(), read)
				}
				log.Printf("run %d of %d, %d partitions, entrant %d, %s: written in %.2f s, read in %.2f s",
					run, r.runs, partitions, i+1, e.name, written.wall.Seconds(), read.wall.Seconds())
				return err
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return heats, nil
}

func (f *feed) writeAndRead(ctx context.Context, records int, producer ...kgo.Opt) (written, read sample, err error) {
	if written, err = f.measure(func() error { return f.write(ctx, records, producer...) }); err != nil {
		return written, read, err
	}
	if err = f.awaitEnds(ctx); err != nil {
		return written, read, err
	}
	read, err = f.measure(func() error { return f.readAll(ctx) })
	return written, read, err
}
