package broker_test

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/batchtest"
)

func TestEveryAdvertisedVersionIsAnswered(t *testing.T) {
	r := start(t)
	for _, api := range r.ask(&kmsg.ApiVersionsRequest{Version: 3}).(*kmsg.ApiVersionsResponse).ApiKeys {
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			req := kmsg.RequestForKey(api.ApiKey)
			req.SetVersion(version)
			if produce, ok := req.(*kmsg.ProduceRequest); ok {
				produce.Acks = 1
			}
			r.ask(req)
		}
	}
}

func TestANewerApiVersionsRequestIsToldOurRange(t *testing.T) {
	r := start(t)
	r.send(&kmsg.ApiVersionsRequest{Version: 5})
	resp := r.receive(&kmsg.ApiVersionsRequest{Version: 0}).(*kmsg.ApiVersionsResponse)
	expectCode(t, "version 5", resp.ErrorCode, kerr.UnsupportedVersion)
	again := &kmsg.ApiVersionsRequest{Version: resp.ApiKeys[0].MaxVersion}
	expectCode(t, "the version offered", r.ask(again).(*kmsg.ApiVersionsResponse).ErrorCode, nil)
}

func TestAnUnreadableRequestClosesOnlyItsConnection(t *testing.T) {
	r := start(t, "socket.request.max.bytes=4000000")
	frame := func(req kmsg.Request) string { return string(kmsg.NewRequestFormatter().AppendRequest(nil, req, 1)) }
	manyPartitions := produceRequest("t", nil)
	manyPartitions.Topics[0].Partitions = make([]kmsg.ProduceRequestTopicPartition, 50_000)
	for _, test := range []struct{ bytes, logged string }{
		{"GET / HTTP/1.1\r\n\r\n", "socket.request.max.bytes is 4000000"},
		{"\x00\x00\x00\x02\x00\x03", "header is malformed"},
		{frame(&kmsg.LeaderAndISRRequest{}), "does not serve that API"},
		{frame(&kmsg.FetchRequest{Version: 13}), "serves versions 4 to 12"},
		{"\x00\x00\x00\x0c\x00\x03\x00\x01\x00\x00\x00\x01\xff\xff\x00\x00", "request is malformed"},
		{frame(manyPartitions), "names more than 40000"},
		{frame(&kmsg.MetadataRequest{Version: 9, Topics: make([]kmsg.MetadataRequestTopic, 50_000)}), "Metadata (API key 3) version 9"},
		{frame(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: padded("", 3<<20)}), "the limit for this API"},
	} {
		c := dial(t, r.broker.Addr())
		_, err := c.Write([]byte(test.bytes))
		must(t, err)
		c.expectClosed()
		equal(t, "logging "+test.logged, r.log.has(test.logged), true)
	}
	r.create("still-served")
}

func TestPipelinedProducesAreStoredAndAnsweredInOrder(t *testing.T) {
	const count = 400 // more than a connection may have unanswered
	r := start(t, "queued.max.request.bytes=40000")
	r.create("t", "segment.bytes=300000")
	var want []string
	for i := range count {
		r.send(produceRequest("t", batch(padded(fmt.Sprintf("%08d", i), 8+i%20*1000)).From(1, 0, int32(i)).Bytes()))
		want = append(want, fmt.Sprintf("%d:%08d", i, i))
	}
	r.send(listOffsetsRequest("t", latest))
	for i := range int64(count) {
		equal(t, "the offset", produced(r.receive(produceRequest("t", nil))).BaseOffset, i)
	}
	equal(t, "the end", listed(r.receive(listOffsetsRequest("t", latest))).Offset, count)
	r.expectLog("t", strings.Join(want, " "))
}

func TestAcksZeroGetsNoReplyAndAnErrorClosesTheConnection(t *testing.T) {
	r := start(t)
	r.create("t")
	req := produceRequest("t", batch("a").Bytes())
	req.Acks = 0
	r.send(req)
	r.received++
	eventually(t, "the fsync that follows every append", func() bool { return r.lookUp("t", latest).Offset == 1 })
	req.Topics[0].Topic = "unknown"
	r.send(req)
	r.expectClosed()
}

func TestFlushMessagesMakesAcksOneWaitForTheFsync(t *testing.T) {
	r := start(t)
	r.create("t", "flush.messages=1")
	for i := range int64(20) {
		req := produceRequest("t", batch("a").Bytes())
		req.Acks = 1
		r.ask(req)
		equal(t, "the high watermark", r.lookUp("t", latest).Offset, i+1)
	}
}

func TestOldProduceVersionsAreRefused(t *testing.T) {
	r := start(t)
	r.create("t")
	for version := range int16(10) {
		req := produceRequest("t", batch("a").Bytes())
		req.Version = version
		equal(t, fmt.Sprint("refusal of version ", version), produced(r.ask(req)).ErrorCode == kerr.UnsupportedVersion.Code, version < 3)
	}
}

func TestLogAppendTimeReplacesTheProducersTime(t *testing.T) {
	r := start(t)
	r.create("t", "message.timestamp.type=LogAppendTime")
	before := time.Now().UnixMilli()
	stamped := r.tryProduce("t", batchtest.New(5, "a", "b").From(1, 0, 0)).LogAppendTime
	equal(t, "the time is the broker's", before <= stamped && stamped <= time.Now().UnixMilli(), true)
	equal(t, "a repeat's time", r.tryProduce("t", batchtest.New(5, "a", "b").From(1, 0, 0)).LogAppendTime, stamped)
	equal(t, "the time found", r.lookUp("t", 100).Timestamp, stamped)
	r.expectLog("t", "0:a 1:b")
}

func longPoll(topic string, minBytes int32) *kmsg.FetchRequest {
	req := fetchRequest(topic, 0)
	req.MinBytes, req.MaxWaitMillis = minBytes, int32(time.Hour.Milliseconds())
	return req
}

// startPoll returns once the broker has read the poll: it takes one write together with a request
// whose reply shows that.
func startPoll(t *testing.T, r *rig, poll *kmsg.FetchRequest) *conn {
	c, first, formatter := dial(t, r.broker.Addr()), &kmsg.ApiVersionsRequest{}, kmsg.NewRequestFormatter()
	_, err := c.Write(append(formatter.AppendRequest(nil, first, 1), formatter.AppendRequest(nil, poll, 2)...))
	must(t, err)
	c.sent = 2
	c.receive(first)
	return c
}

func TestALongPollWaitsForMinBytes(t *testing.T) {
	r := start(t)
	r.create("t")
	poll := longPoll("t", 1000)
	consumer := startPoll(t, r, poll)
	r.produce("t", batch("a"))
	r.produce("t", batch(padded("b", 1000)))
	r.expectRecords(fetched(consumer.receive(poll)), "0:a 1:b.......")

	poll.MinBytes, poll.MaxWaitMillis = 100_000, 20
	r.expectRecords(fetched(consumer.ask(poll)), "0:a 1:b.......")
}

func TestALongPollEndsWhenThereIsNothingToWaitFor(t *testing.T) {
	for name, end := range map[string]func(*rig, *conn){
		"the broker closes":        func(r *rig, _ *conn) { must(r.t, r.broker.Close()) },
		"the topic is deleted":     func(r *rig, _ *conn) { r.tryDelete("t") },
		"the client stops sending": func(r *rig, c *conn) { must(r.t, c.Conn.(*net.TCPConn).CloseWrite()) },
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.create("t")
			consumer := startPoll(t, r, longPoll("t", 1))
			end(r, consumer)
			equal(t, "the bytes fetched", len(fetched(consumer.receive(longPoll("t", 1))).RecordBatches), 0)
		})
	}
}

func TestAFetchKeepsToItsByteLimits(t *testing.T) {
	r := start(t, "fetch.max.bytes=3500")
	req := fetchRequest("a", 0)
	req.Topics = append(req.Topics, fetchRequest("b", 0).Topics...)
	for _, topic := range []string{"a", "b"} {
		r.create(topic)
		r.produce(topic, batch(padded(topic, 1000)))
		r.produce(topic, batch(padded(topic, 1000)))
	}
	for _, test := range []struct {
		maxBytes, partitionBytes int32
		want                     [2]int
	}{{1 << 20, 1 << 20, [2]int{2, 1}}, {1 << 20, 1500, [2]int{1, 1}}, {2500, 1 << 20, [2]int{2, 0}}, {1 << 20, 1, [2]int{1, 0}}} {
		req.MaxBytes = test.maxBytes
		req.Topics[0].Partitions[0].PartitionMaxBytes, req.Topics[1].Partitions[0].PartitionMaxBytes = test.partitionBytes, test.partitionBytes
		var batches [2]int
		for i, topic := range r.ask(req).(*kmsg.FetchResponse).Topics {
			batches[i] = len(topic.Partitions[0].RecordBatches) / 1000
			equal(t, "the high watermark", topic.Partitions[0].HighWatermark, 2)
		}
		equal(t, fmt.Sprint("the batches within ", test), batches, test.want)
	}
}

func expectTurnedAway(t *testing.T, addr string) {
	t.Helper()
	if socket, err := net.Dial("tcp", addr); !errors.Is(err, syscall.ECONNRESET) { // the reset can overtake Dial
		must(t, err)
		defer socket.Close()
		(&conn{t: t, Conn: socket}).expectClosed()
	}
}

func TestConnectionsAreLimitedAndIdleOnesClosed(t *testing.T) {
	r := start(t, "max.connections=1")
	r.create("t")
	expectTurnedAway(t, r.broker.Addr())
	r.expectLog("t", "")

	start(t, "connections.max.idle.ms=20").expectClosed()
}
