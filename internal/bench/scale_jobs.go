package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

func shipLines(s shipper) func(context.Context, *rig, int) (sample, error) {
	return func(ctx context.Context, r *rig, lines int) (spent sample, err error) {
		err = r.withInput(lines, "", func(in *input) (err error) {
			spent, err = r.shipOnce(ctx, s, in)
			return err
		})
		return spent, err
	}
}

// shipFiles spools files of 100 lines, each a second younger than the last.
func shipFiles(ctx context.Context, r *rig, files int) (spent sample, err error) {
	const linesInEach = 100
	err = r.withTrial(ctx, func(ctx context.Context, t trial) error {
		inbox, want := filepath.Join(t.dir, "inbox"), new(digest)
		pipeline, err := t.pipeline(spooldirSource, "wal")
		if err = errors.Join(err, os.Mkdir(inbox, 0o755)); err != nil {
			return err
		}
		var text []byte
		for line := range accessLog(files * linesInEach) {
			want.add(line)
			if text = append(append(text, line...), '\n'); want.lines%linesInEach == 0 {
				n := want.lines / linesInEach
				path, written := filepath.Join(inbox, fmt.Sprint(n, ".log")), time.Unix(1e9+int64(n), 0)
				if err := errors.Join(os.WriteFile(path, text, 0o644), os.Chtimes(path, written, written)); err != nil {
					return err
				}
				text = text[:0]
			}
		}
		syscall.Sync()
		if spent, err = t.runOnce(ctx, pipeline); err != nil {
			return err
		}
		return t.broker.verify(ctx, t.topic, want)
	})
	return spent, err
}

// onNewBroker measures a job on a topic of a new, lone broker.
func onNewBroker(ctx context.Context, r *rig, partitions int, job func(context.Context, *feed) error) (spent sample, err error) {
	err = r.withFleet(ctx, millrace, 1, func(f *fleet) error {
		return f.withFeed(ctx, partitions, nil, func(ctx context.Context, topic *feed) (err error) {
			spent, err = f.measure(func() error { return job(ctx, topic) })
			return err
		})
	})
	return spent, err
}

// writePartitions writes 500 records to each partition, in batches of ten, and reads them back.
func writePartitions(ctx context.Context, r *rig, partitions int) (sample, error) {
	return onNewBroker(ctx, r, partitions, func(ctx context.Context, topic *feed) error {
		err := topic.withClient(func(client *kgo.Client) (err error) {
			for round := 0; round < 50 && err == nil; round++ {
				answers := kgo.AbortingFirstErrPromise(client)
				for i := range 10 * partitions {
					client.Produce(ctx, topic.next(i%partitions), answers.Promise())
				}
				if err = client.Flush(ctx); err == nil {
					err = answers.Err()
				}
			}
			return err
		}, append(asPlaced, kgo.ManualFlushing(), kgo.MaxBufferedRecords(10*partitions))...)
		if err != nil {
			return err
		}
		return topic.readAll(ctx)
	})
}

// writeOverConnections has producers, all connected at once, each send 50 records one by one.
func writeOverConnections(ctx context.Context, r *rig, connections int) (sample, error) {
	const recordsOfEach = 50
	producers := connections / 3 // franz-go has one to the seed, one for metadata and one to produce
	return onNewBroker(ctx, r, 1, func(ctx context.Context, topic *feed) error {
		var group errgroup.Group
		for range producers {
			client, err := topic.client(kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
			if err != nil {
				return err
			}
			defer client.Close()
			group.Go(func() (err error) {
				for i := 0; i < recordsOfEach && err == nil; i++ {
					err = client.ProduceSync(ctx, &kgo.Record{Topic: topic.topic, Value: valueAt(0, 0)}).FirstErr()
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		topic.ends[0] += int64(producers * recordsOfEach)
		return topic.awaitEnds(ctx)
	})
}

// storeAndRead writes so many megabytes, and reads them back.
func storeAndRead(ctx context.Context, r *rig, megabytes int) (sample, error) {
	return onNewBroker(ctx, r, storedPartitions, func(ctx context.Context, topic *feed) error {
		_, _, err := topic.writeAndRead(ctx, megabytes*1e6/recordBytes)
		return err
	})
}
