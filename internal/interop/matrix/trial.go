package matrix

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/agenttest"
)

const partitions = 4

// trial is one scenario, with a topic and a group of its own.
type trial struct {
	*testing.T
	client   Client
	can      Abilities
	addr     string
	brokers  int
	name     string // of the topic and the group
	observer *kgo.Client
}

func newTrial(t *testing.T, addrs []string, name string, client Client, can Abilities) *trial {
	tr := &trial{T: t, client: client, can: can, addr: addrs[len(addrs)-1], brokers: len(addrs), name: name}
	tr.observer = tr.connect()
	return tr
}

func (t *trial) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(t.addr), kgo.MetadataMinAge(100*time.Millisecond))...)
	t.must(err)
	t.Cleanup(client.Close)
	return client
}

func (t *trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patiently bounds one step.
func (t *trial) patiently() context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), agenttest.Patience)
	t.Cleanup(cancel)
	return ctx
}

func (t *trial) createTopic() {
	agenttest.CreateTopic(t, t.addr, t.name, partitions, t.brokers, nil)
}

// createAndDescribe expects the client to see the topic as the observer does.
func (t *trial) createAndDescribe() {
	var want []string
	if t.can.Admin {
		t.must(t.client.Create(t.patiently(), t.addr, t.name, partitions, t.brokers))
		want = append(want, "retention.ms="+Retention)
	} else {
		t.createTopic()
	}
	got, err := t.client.Describe(t.patiently(), t.addr, t.name)
	t.must(err)
	want = append(want, t.layout()...)
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the client describes the topic as\n%q, want\n%q", got, want)
	}
}

// layout also checks that the topic has the size that was asked for.
func (t *trial) layout() (lines []string) {
	resp, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &t.name}}}).RequestWith(t.patiently(), t.observer)
	t.must(err)
	t.must(kerr.ErrorForCode(resp.Topics[0].ErrorCode))
	for _, p := range resp.Topics[0].Partitions {
		if len(p.Replicas) == t.brokers {
			lines = append(lines, PartitionLine(p.Partition, p.Leader, p.Replicas, p.ISR))
		}
	}
	if len(lines) != partitions {
		t.Fatalf("the topic has %+v, want %d partitions of %d replicas", resp.Topics[0].Partitions, partitions, t.brokers)
	}
	return lines
}

// numbered returns a record that is not ASCII, and that every codec shrinks even in a batch of its
// own: some clients send uncompressed what does not shrink.
func numbered(number int) Record {
	return Record{fmt.Sprintf("key-%04d", number), fmt.Sprint("value ", number, strings.Repeat(" 日志 line", 40))}
}

// produce expects each record to be stored once, with the codec, and in order within its partition.
func (t *trial) produce(codec string) {
	const count = 500
	t.createTopic()
	sent := make([]Record, count)
	for i := range sent {
		sent[i] = numbered(i)
	}
	t.must(t.client.Produce(t.patiently(), t.addr, t.name, codec, sent))
	if stored := agenttest.CountRecords(t, t.addr, t.name); stored != count {
		t.Fatalf("%d records are stored, want %d", stored, count)
	}

	var got []Record
	lastKey := map[int32]string{}
	for _, r := range t.read(count) {
		if stored := Codecs[r.Attrs.CompressionType()]; stored != codec {
			t.Fatalf("%s is stored with the codec %s", r.Key, stored)
		}
		if len(r.Headers) != 1 || r.Headers[0].Key != "codec" || string(r.Headers[0].Value) != codec {
			t.Fatalf("%s has the headers %q", r.Key, r.Headers)
		}
		if string(r.Key) <= lastKey[r.Partition] {
			t.Fatalf("%s comes after %s in partition %d", r.Key, lastKey[r.Partition], r.Partition)
		}
		lastKey[r.Partition] = string(r.Key)
		got = append(got, Record{string(r.Key), string(r.Value)})
	}
	slices.SortFunc(got, func(a, b Record) int { return strings.Compare(a.Key, b.Key) })
	t.must(difference(got, sent))
	if len(lastKey) != partitions {
		t.Errorf("only %d partitions were written to", len(lastKey))
	}
}

func (t *trial) read(count int) (records []*kgo.Record) {
	reader, ctx := t.connect(kgo.ConsumeTopics(t.name), kgo.FetchMaxWait(100*time.Millisecond)), t.patiently()
	for len(records) < count {
		fetches := reader.PollFetches(ctx)
		t.must(fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// difference names the first, or returns nil.
func difference[T comparable](got, want []T) error {
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Errorf("record %d is %.60q, want %.60q", i, fmt.Sprint(got[i]), fmt.Sprint(want[i]))
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("%d records, want %d", len(got), len(want))
	}
	return nil
}
