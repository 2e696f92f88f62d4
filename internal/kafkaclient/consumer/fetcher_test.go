package consumer

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/kafkaclient"
)

const patience = 30 * time.Second

// stored returns a batch of one record, as a broker holds it. damage, if not nil, is covered by the checksum.
func stored(offset int64, damage func(*kmsg.RecordBatch)) []byte {
	const crcAt, lengthEnd = 17, 12
	b := kmsg.RecordBatch{FirstOffset: offset, Magic: 2, ProducerID: -1, NumRecords: 1, Records: (&kmsg.Record{Length: 7, Value: []byte("v")}).AppendTo(nil)}
	if damage != nil {
		damage(&b)
	}
	b.Length = int32(len(b.AppendTo(nil)) - lengthEnd)
	b.CRC = int32(crc32.Checksum(b.AppendTo(nil)[crcAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	return b.AppendTo(nil)
}

// leader serves the topic "t", whose batches it does not look into.
type leader struct {
	mu   sync.Mutex
	logs [][][]byte // by partition and offset
	// adjust, if set, may change each partition's answer.
	adjust func(*kmsg.FetchRequest, kmsg.FetchRequestTopicPartition, *kmsg.FetchResponseTopicPartition)
	// throttle, if set, is the whole answer to the next fetch.
	throttle    time.Duration
	connections atomic.Int32
	// from is where its reader stands at first.
	from position
	// epochEnd, if set, answers OffsetForLeaderEpoch. Otherwise that is not served.
	epochEnd *position
}

func (l *leader) put(partition int, offset int64, batch []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.logs[partition] = append(l.logs[partition][:offset], batch)
}

func (l *leader) fetch(req *kmsg.FetchRequest) kmsg.Response {
	l.mu.Lock()
	defer l.mu.Unlock()
	if pause := l.throttle; pause > 0 {
		l.throttle = 0
		return &kmsg.FetchResponse{Version: req.Version, ThrottleMillis: int32(pause.Milliseconds())}
	}
	topic := kmsg.FetchResponseTopic{Topic: "t"}
	for _, p := range req.Topics[0].Partitions {
		out := kmsg.FetchResponseTopicPartition{Partition: p.Partition, HighWatermark: int64(len(l.logs[p.Partition])), RecordBatches: []byte{}}
		for _, batch := range l.logs[p.Partition][p.FetchOffset:] {
			if len(out.RecordBatches) < int(p.PartitionMaxBytes) {
				out.RecordBatches = append(out.RecordBatches, batch...)
			}
		}
		if l.adjust != nil {
			l.adjust(req, p, &out)
		}
		topic.Partitions = append(topic.Partitions, out)
	}
	return &kmsg.FetchResponse{Version: req.Version, Topics: []kmsg.FetchResponseTopic{topic}}
}

// other answers for partition 0, whose log begins at offset 0.
func (l *leader) other(key kmsg.Key) kmsg.Response {
	switch {
	case key == kmsg.ApiVersions && l.epochEnd == nil:
		return &kmsg.ApiVersionsResponse{}
	case key == kmsg.ApiVersions:
		return &kmsg.ApiVersionsResponse{ApiKeys: []kmsg.ApiVersionsResponseApiKey{{ApiKey: kmsg.OffsetForLeaderEpoch.Int16(), MaxVersion: 3}}}
	case key == kmsg.OffsetForLeaderEpoch:
		end := []kmsg.OffsetForLeaderEpochResponseTopicPartition{{LeaderEpoch: l.epochEnd.epoch, EndOffset: l.epochEnd.offset}}
		return &kmsg.OffsetForLeaderEpochResponse{Topics: []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: "t", Partitions: end}}}
	case key == kmsg.ListOffsets:
		return &flexibleOffsets{kmsg.ListOffsetsResponse{Topics: []kmsg.ListOffsetsResponseTopic{{Topic: "t", Partitions: make([]kmsg.ListOffsetsResponseTopicPartition, 1)}}}}
	}
	return nil
}

// flexibleOffsets adds the tags that its versions have in their header.
type flexibleOffsets struct{ kmsg.ListOffsetsResponse }

func (r *flexibleOffsets) AppendTo(reply []byte) []byte {
	if r.IsFlexible() {
		reply = append(reply, 0)
	}
	return r.ListOffsetsResponse.AppendTo(reply)
}

func (l *leader) serve(conn net.Conn) {
	defer conn.Close()
	for {
		var size uint32
		var frame bytes.Buffer
		if binary.Read(conn, binary.BigEndian, &size) != nil {
			return
		}
		_, _ = io.CopyN(&frame, conn, int64(size)) // the next read fails too
		r := kbin.Reader{Src: frame.Bytes()}
		key, version, correlation, _ := r.Int16(), r.Int16(), r.Int32(), r.NullableString()
		reply := kbin.AppendInt32(nil, correlation)
		if req := (&kmsg.FetchRequest{Version: version}); key == req.Key() && req.ReadFrom(r.Src) == nil {
			reply = l.fetch(req).AppendTo(reply)
		} else if response := l.other(kmsg.Key(key)); response != nil {
			response.SetVersion(version)
			reply = response.AppendTo(reply)
		} else {
			reply = (&kmsg.MetadataResponse{Version: version}).AppendTo(append(reply, 0))
		}
		_, _ = conn.Write(kbin.AppendBytes(nil, reply))
	}
}

// fetching is a fetcher of all of a leader's partitions, as its user sees it.
type fetching struct {
	t          *testing.T
	deliveries chan *Delivery
	reports    chan error
}

func (l *leader) start(t *testing.T, topic kafkaclient.Topic) fetching {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	access := kafkaclient.Bundled(func(context.Context, string) (net.Conn, error) {
		ours, theirs := net.Pipe() // unlike a socket, it lets synctest's clock run
		l.connections.Add(1)
		running.Go(func() { l.serve(ours) })
		return theirs, nil
	})
	user := fetching{t, make(chan *Delivery), make(chan error)}
	c := &Consumer{config: Config{FetchBytes: 1 << 20}, deliveries: user.deliveries, troubles: newTroubles(func(_ string, err error) {
		select {
		case user.reports <- err:
		default:
		}
	})}
	r := &reader{consumer: c, stopFetchers: func() {}, cluster: access.Cluster(nil, func(config *sarama.Config) { config.ApiVersionsRequest = false })}
	leaders := map[*cursor]leadership{}
	c.session = &session{}
	for number := range l.logs {
		leaders[c.place(kafkaclient.Partition{Topic: "t", Number: int32(number)}, "", l.from)] = leadership{addr: "leader:9092"}
	}
	r.deploy(t.Context(), kafkaclient.Layout{Topics: map[string]kafkaclient.Topic{"t": topic}}, leaders)
	t.Cleanup(r.halt)
	return user
}

func (f fetching) expectRecords(count int) {
	f.t.Helper()
	for timeout := time.After(patience); count > 0; {
		select {
		case d := <-f.deliveries:
			count -= len(d.Records)
		case <-timeout:
			f.t.Fatalf("%d records have not come", count)
		}
	}
}

func (f fetching) expectReport(text string) {
	f.t.Helper()
	select {
	case err := <-f.reports:
		if err == nil || !strings.Contains(err.Error(), text) {
			f.t.Fatalf("the report is %v, without %q", err, text)
		}
	case <-time.After(patience):
		f.t.Fatalf("nothing is reported of %q", text)
	}
}

func TestADamagedBatchIsShownAndHoldsUpOnlyWhatFollowsIt(t *testing.T) {
	t.Parallel()
	for name, damaged := range map[string][]byte{
		"a wrong checksum": bytes.Replace(stored(2, nil), []byte("\x02v"), []byte("\x02w"), 1),
		"too few records":  stored(2, func(b *kmsg.RecordBatch) { b.NumRecords++ }),
		"cut gzip":         stored(2, func(b *kmsg.RecordBatch) { b.Attributes, b.Records = 1, []byte{0x1f, 0x8b} }),
		"a cut header":     stored(2, nil)[:30],
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := &leader{logs: [][][]byte{{stored(0, nil)}, {stored(0, nil), stored(1, nil), damaged}, {stored(0, nil)}}}
			user := l.start(t, kafkaclient.Topic{})
			user.expectRecords(4)
			user.expectReport(`partition 1 of topic "t": cannot read the batch at offset 2`)
			l.put(0, 1, stored(1, nil))
			user.expectRecords(1)
			l.put(1, 2, stored(2, nil))
			user.expectRecords(1)
		})
	}
}

func TestABatchThatAFullAnswerCutsOffIsAskedForAlone(t *testing.T) {
	t.Parallel()
	l := &leader{logs: [][][]byte{{}, {stored(0, nil)}}}
	l.adjust = func(req *kmsg.FetchRequest, _ kmsg.FetchRequestTopicPartition, out *kmsg.FetchResponseTopicPartition) {
		if len(req.Topics[0].Partitions) > 1 {
			out.RecordBatches = out.RecordBatches[:len(out.RecordBatches)/2]
		}
	}
	l.start(t, kafkaclient.Topic{}).expectRecords(1)
}

func TestALeaderIsReadOnlyIfItIsNotBehindTheMetadata(t *testing.T) {
	t.Parallel()
	const epoch = 5
	l := &leader{logs: [][][]byte{{stored(0, nil)}, {stored(0, nil)}, {stored(0, nil)}}}
	l.adjust = func(_ *kmsg.FetchRequest, asked kmsg.FetchRequestTopicPartition, out *kmsg.FetchResponseTopicPartition) {
		if asked.CurrentLeaderEpoch > epoch {
			out.ErrorCode = int16(sarama.ErrUnknownLeaderEpoch)
		} else if asked.CurrentLeaderEpoch >= 0 && asked.CurrentLeaderEpoch < epoch {
			out.ErrorCode = int16(sarama.ErrFencedLeaderEpoch)
		}
	}
	user := l.start(t, kafkaclient.Topic{ID: sarama.Uuid{1}, Epochs: []int32{epoch - 1, epoch, epoch + 1}})
	user.expectRecords(2)
	user.expectReport(`partition 2 of topic "t": ` + sarama.ErrUnknownLeaderEpoch.Error())
}

func TestAThrottleLongerThanARequestsTimeIsWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const throttle = 3 * kafkaclient.RequestTimeout
		l, began := &leader{logs: [][][]byte{{stored(0, nil)}}, throttle: throttle}, time.Now()
		user := l.start(t, kafkaclient.Topic{})
		select {
		case <-user.deliveries:
		case err := <-user.reports:
			t.Fatalf("%v is reported", err)
		}
		if took := time.Since(began); took != throttle || l.connections.Load() != 1 {
			t.Errorf("the record came after %v and %d connections", took, l.connections.Load())
		}
	})
}
