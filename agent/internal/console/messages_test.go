package console

import (
	"fmt"
	"log/slog"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/agent/internal/brokerview"
	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/kafkaclient/guardtest"
)

// brokerRig has a real broker with one topic, "logs".
func brokerRig(t *testing.T, partitions int, configs map[string]string) *rig {
	t.Parallel()
	b, err := broker.Start(broker.Config{
		DataDir: t.TempDir(), Listen: "127.0.0.1:0", MinFreeSpace: new(int64), Logger: slog.New(slog.DiscardHandler),
		Properties: map[string]string{"transaction.state.log.num.partitions": "1", "log.cleaner.backoff.ms": "10"},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close() })
	agenttest.CreateTopic(t, b.Addr(), "logs", partitions, 1, configs)
	r := newRig(t)
	r.snapshot.Broker = b.Addr()
	r.console.view = brokerview.New(r).View
	return r
}

func (r *rig) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(r.snapshot.Broker), kgo.DefaultProduceTopic("logs"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(time.Millisecond), kgo.MetadataMinAge(10*time.Millisecond))...)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(client.Close)
	return client
}

func (r *rig) produce(client *kgo.Client, records ...*kgo.Record) {
	r.t.Helper()
	if err := client.ProduceSync(r.t.Context(), records...).FirstErr(); err != nil {
		r.t.Fatal(err)
	}
}

// walk pages to the end, and returns the values.
func walk(page document, link string) (texts []string) {
	for more := true; more; page, more = page.click(link) {
		texts = append(texts, page.texts(".value")...)
	}
	return texts
}

func reversed(texts []string) []string { slices.Reverse(texts); return texts }

func TestPagingShowsEveryRecordOnceInBothDirectionsWithEveryCodec(t *testing.T) {
	r := brokerRig(t, 2, map[string]string{"retention.ms": "-1"})
	var values []string
	for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		var records []*kgo.Record
		for range 33 {
			value := fmt.Sprint(strings.Repeat("line", 9), len(values))
			records = append(records, &kgo.Record{Partition: 1, Value: []byte(value), Timestamp: now.Add(time.Duration(len(values)) * time.Second)})
			values = append(values, value)
		}
		r.produce(r.client(kgo.ProducerBatchCompression(codec)), records...)
	}
	newest := r.get("/messages?topic=logs")
	newest.says("partition 1 has offsets 0 to 164")
	equal(t, reversed(walk(newest, "Older")), values)
	equal(t, walk(newest.follow("Oldest"), "Newer"), values)
	equal(t, newest.follow("Older").follow("Newer").texts(".value"), newest.texts(".value"))
	newest.follow("150").says("Compression of its batch zstd", "2026-03-01 12:02:30.000")

	equal(t, r.get("/messages?topic=logs&offset=40").texts(".value"), values[40:90])
	equal(t, r.get("/messages?topic=logs&time=2026-03-01+12:01:09.5").texts(".value"), values[70:120])
	r.get("/messages?topic=logs&time=2030-01-01").says("No message is as late", values[164])
	r.get("/messages?topic=logs&offset=165").says("Offset 165 has not been written", values[164])
	r.get("/messages?topic=logs&offset=23,130").says("Offset 23130 has not been written")
	r.get("/messages?topic=logs&time=1900-01-01").says(values[0] + " ")
	r.get("/messages?topic=logs&partition=0").says("partition 0 is empty", "no messages")
	r.getWith(404, "/message?topic=logs&offset=165").says("no message at offset 165")
	equal(t, r.get("/topic?name=logs").texts(".own"), []string{"retention.ms no limit · -1"})

	deletion := kmsg.DeleteRecordsRequest{TimeoutMillis: 30_000, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: "logs", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: 1, Offset: 140}}},
	}}
	_, err := deletion.RequestWith(t.Context(), r.client())
	equal(t, err, nil)
	equal(t, reversed(walk(r.get("/messages?topic=logs"), "Older")), values[140:])
	r.get("/messages?topic=logs&offset=3").says("All before offset 140 has been deleted", values[140])

	r.getWith(404, "/messages?topic=other")
	after := brokerview.New(r).View(t.Context())
	equal(t, []int{len(after.Topics), len(after.Groups)}, []int{1, 0})
}

func TestKeysHeadersAndValuesStayText(t *testing.T) {
	r := brokerRig(t, 1, nil)
	r.produce(r.client(),
		&kgo.Record{Key: []byte(markup), Value: []byte(markup), Headers: []kgo.RecordHeader{{Key: markup, Value: []byte(markup)}}},
		&kgo.Record{Key: []byte("gone")}, &kgo.Record{Value: []byte{}},
		&kgo.Record{Value: []byte("\xd6\xd0\xce\xc4"), Headers: []kgo.RecordHeader{{Key: "file", Value: []byte("日志")}}},
		&kgo.Record{Value: []byte(strings.Repeat("x", 600<<10))},
	)
	page := r.get("/messages?topic=logs&offset=0")
	equal(t, page.column("@messages", 2), []string{
		markup + " key " + markup + " " + markup + " " + markup, "null key gone", "empty", `\xd6\xd0\xce\xc4 file 日志`,
		strings.Repeat("x", 2048) + "… 598 KiB more",
	})
	page.follow("4").says("x… 88 KiB more")
	r.get("/messages?topic=logs&charset=GBK").follow("3").says("中文 file 日志")
}

func TestABrokerThatAsksForALoginIsReadFromInside(t *testing.T) {
	t.Parallel()
	b := guardtest.Start(t, broker.Config{SASL: guardtest.SASL(), ACL: &broker.ACL{}})
	b.Create("logs", 1)
	r := newRig(t)
	r.snapshot.Broker, r.dial, r.console.view = b.Addr(), b.Dial, brokerview.New(r).View
	r.produce(b.Insider, &kgo.Record{Topic: "logs", Value: []byte("guarded")})
	topic := r.get("/topic?name=logs")
	topic.says("cleanup.policy delete")
	equal(t, topic.follow("Browse").texts(".value"), []string{"guarded"})
}

func TestAPageOfLargeRecordsEndsEarlyAndGoesOn(t *testing.T) {
	r := brokerRig(t, 1, nil)
	client := r.client(kgo.ProducerBatchMaxBytes(32<<20), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	for range 5 {
		r.produce(client, &kgo.Record{Value: make([]byte, maxReadBytes/4)})
	}
	page := r.get("/messages?topic=logs")
	equal(t, page.column("@messages", 0), []string{"4", "3", "2", "1"})
	equal(t, page.follow("Older").column("@messages", 0), []string{"0"})
}

func TestTransactionsShowWhatBecameOfTheirRecords(t *testing.T) {
	r := brokerRig(t, 1, nil)
	plain, transactor := r.client(), r.client(kgo.TransactionalID("t"))
	for _, outcome := range []string{"undone", "done", "open"} {
		equal(t, transactor.BeginTransaction(), nil)
		r.produce(transactor, kgo.StringRecord(outcome))
		r.produce(plain, kgo.StringRecord("plain"))
		if outcome != "open" {
			equal(t, transactor.EndTransaction(t.Context(), outcome == "done"), nil)
		}
	}
	const held = "held back by an open transaction "
	want := []string{"aborted undone", "plain", "A transaction's abort marker", "done", "plain", "A transaction's commit marker", held + "open", held + "plain"}
	equal(t, r.get("/messages?topic=logs&offset=0").column("@messages", 2), want)
	equal(t, reversed(r.get("/messages?topic=logs").column("@messages", 2)), want)
}

func TestACompactedTopicShowsItsRecordsAndGaps(t *testing.T) {
	r := brokerRig(t, 1, map[string]string{"cleanup.policy": "compact", "max.compaction.lag.ms": "50", "min.cleanable.dirty.ratio": "0"})
	client, random := r.client(), rand.New(rand.NewPCG(1, 2))
	var kept []string
	for offset, batch := 0, 0; batch < 30; batch++ {
		var records []*kgo.Record
		for range 40 {
			key := "replaced"
			if batch%3 == 1 && random.IntN(4) == 0 || offset == 30*40-1 {
				kept = append(kept, strconv.Itoa(offset))
				if batch < 29 {
					key = strconv.Itoa(offset)
				}
			}
			records, offset = append(records, kgo.KeyStringRecord(key, strconv.Itoa(offset))), offset+1
		}
		r.produce(client, records...)
	}
	agenttest.WaitFor(t, "compaction", func() bool { return len(walk(r.get("/messages?topic=logs&offset=0"), "Newer")) == len(kept) })
	oldest := r.get("/messages?topic=logs&offset=0")
	equal(t, walk(oldest, "Newer"), kept)
	equal(t, reversed(walk(r.get("/messages?topic=logs"), "Older")), kept)
	first, _ := strconv.Atoi(kept[0])
	equal(t, oldest.texts("tbody tr")[0], fmt.Sprintf("0 No records up to offset %d, as after compaction", first-1))
	r.getWith(404, "/message?topic=logs&offset=5")
}

func TestTheLastBatchIsFoundAcrossAnyGapInFewFetches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var batches []*batch
		var end int64
		for range rapid.IntRange(0, 30).Draw(t, "batches") {
			b := &batch{RecordBatch: &sarama.RecordBatch{
				FirstOffset: end + rapid.Int64Range(0, 1<<40).Draw(t, "gap"), LastOffsetDelta: rapid.Int32Range(0, 50).Draw(t, "delta"),
			}}
			batches, end = append(batches, b), b.end()
		}
		start := rapid.Int64Range(0, end).Draw(t, "start")
		before, fetches := start+rapid.Int64Range(1, end+100-start).Draw(t, "span"), 0
		within := func(from, to int64) []*batch {
			return slices.DeleteFunc(slices.Clone(batches), func(b *batch) bool { return b.end() <= from || b.FirstOffset >= to })
		}
		got, _ := lastBatch(start, before, func(from, to int64) (*batch, error) {
			fetches++
			return append(within(from, to), nil)[0], nil
		})
		want := append([]*batch{nil}, within(start, before)...)
		if got != want[len(want)-1] || fetches > 2*bits.Len64(uint64(before-start)) {
			t.Fatalf("found %v in %d fetches", got, fetches)
		}
	})
}
