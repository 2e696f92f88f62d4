package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/testrig"
)

// broker is the bundled broker, with its defaults, in a process of its own. Its topics have one
// partition each, so that order can be checked.
type broker struct {
	testrig.Port
	dir     string
	process *testrig.Process
	admin   *kgo.Client
}

func startBroker(agent, dir string) (b *broker, err error) {
	b = &broker{dir: dir}
	if b.Port, err = testrig.ReservePort(); err != nil {
		return nil, err
	}
	if err = b.start(agent); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *broker) start(agent string) error {
	pipeline, err := writePipeline(b.dir, fmt.Sprintf("broker {\n listen = %q\n}\n", b.Addr))
	if err != nil {
		return err
	}
	if b.process, err = testrig.Start(exec.Command(agent, "run", "-f", pipeline)); err != nil {
		return err
	}
	if err = b.process.AwaitListener(b.Addr, time.Minute); err != nil {
		return err
	}
	b.admin, err = kgo.NewClient(kgo.SeedBrokers(b.Addr))
	return err
}

func (b *broker) close() {
	if b.admin != nil {
		b.admin.Close()
	}
	if b.process != nil {
		b.process.Kill()
	}
	b.Release()
}

// createTopic returns once the topic is served. It keeps records of any age, since syslog messages bring their own time.
func (b *broker) createTopic(ctx context.Context, name string) error {
	if err := createTopic(ctx, b.admin, name, 1, 1, map[string]string{"retention.ms": "-1"}); err != nil {
		return err
	}
	return await(ctx, "a leader of "+name, func() (bool, error) {
		_, err := b.count(ctx, name)
		if kerr.IsRetriable(err) {
			return false, nil
		}
		return true, err
	})
}

// deleteTopic returns once the topic's files are gone.
func (b *broker) deleteTopic(ctx context.Context, name string) error {
	folders, _ := filepath.Glob(filepath.Join(b.dir, "data", "*", "topics", name+".*"))
	if len(folders) != 1 {
		return fmt.Errorf("topic %s has %d folders under %s, not one", name, len(folders), b.dir)
	}
	if err := deleteTopic(ctx, b.admin, name); err != nil {
		return err
	}
	return await(ctx, "the deletion of "+name, func() (bool, error) {
		_, err := os.Stat(folders[0])
		if errors.Is(err, os.ErrNotExist) {
			return true, nil
		}
		return false, err
	})
}

// count returns how many records a consumer can read from the topic.
func (b *broker) count(ctx context.Context, name string) (int, error) {
	ends, err := endOffsets(ctx, b.admin.SeedBrokers()[0], name, 1)
	if err != nil {
		return 0, err
	}
	return int(ends[0]), nil
}

// awaitCount waits until the topic holds at least so many records.
func (b *broker) awaitCount(ctx context.Context, topic string, want int) error {
	var held int
	err := await(ctx, fmt.Sprint(want, " records"), func() (done bool, err error) {
		held, err = b.count(ctx, topic)
		return held >= want, err
	})
	if err != nil {
		return fmt.Errorf("%w (last count: %d)", err, held)
	}
	return nil
}

// consume visits the topic's first count records, waiting for those that are still to come.
func (b *broker) consume(ctx context.Context, topic string, count int, visit func(value []byte)) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr), kgo.FetchMaxPartitionBytes(8<<20),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}}))
	if err != nil {
		return err
	}
	defer client.Close()
	for seen := 0; seen < count; {
		fetches := client.PollRecords(ctx, count-seen)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read %s after %d of %d records: %w", topic, seen, count, err)
		}
		fetches.EachRecord(func(record *kgo.Record) { visit(record.Value) })
		seen += fetches.NumRecords()
	}
	return nil
}

// verify fails unless a read_committed consumer finds exactly the wanted lines in the topic.
func (b *broker) verify(ctx context.Context, topic string, want *digest) error {
	got := new(digest)
	if err := testrig.ReadCommitted(ctx, b.Addr, topic, func(record *kgo.Record) { got.addKeyed(record.Key, record.Value) }); err != nil {
		return err
	}
	return got.mustEqual(want)
}
