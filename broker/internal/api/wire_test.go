package api_test

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/broker/internal/batchtest"
	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/kafkaclient/guardtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// send writes a request as it is on a new connection, where a client would fill in its own acks and session.
func send(t *testing.T, b *guardtest.Broker, req kmsg.Request) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", b.Addr())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(agenttest.Patience)))
	_, err = conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, req, 0))
	must(t, err)
	return conn
}

// ask is for versions without tagged fields.
func ask(t *testing.T, b *guardtest.Broker, req kmsg.Request) kmsg.Response {
	t.Helper()
	conn := send(t, b, req)
	var header struct{ Length, CorrelationID int32 }
	must(t, binary.Read(conn, binary.BigEndian, &header))
	body := make([]byte, header.Length-4)
	_, err := io.ReadFull(conn, body)
	must(t, err)
	resp := req.ResponseKind()
	must(t, resp.ReadFrom(body))
	return resp
}

func produceRequest(acks int16, topics ...string) *kmsg.ProduceRequest {
	req := &kmsg.ProduceRequest{Version: 8, Acks: acks, TimeoutMillis: int32(agenttest.Patience.Milliseconds())}
	for _, topic := range topics {
		records := batchtest.New(time.Now().UnixMilli(), "a").Bytes()
		req.Topics = append(req.Topics, kmsg.ProduceRequestTopic{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}})
	}
	return req
}

func TestAcksZeroStoresTheBatchesBesideARefusedOne(t *testing.T) {
	b := guardtest.Start(t, broker.Config{})
	b.Create("before", 1)
	b.Create("after", 1)
	if reply, err := io.ReadAll(send(t, b, produceRequest(0, "before", "unknown", "after"))); err != nil || len(reply) > 0 {
		t.Fatalf("got %q and %v, want a closed connection", reply, err)
	}
	for _, topic := range ask(t, b, produceRequest(1, "before", "after")).(*kmsg.ProduceResponse).Topics {
		if next := topic.Partitions[0].BaseOffset; next != 1 {
			t.Errorf("the next record of %q got offset %d, want 1", topic.Topic, next)
		}
	}
}

func TestOnlyAnIncrementalFetchNeedsItsSession(t *testing.T) {
	b := guardtest.Start(t, broker.Config{})
	b.Create("t", 1)
	ask(t, b, produceRequest(-1, "t"))
	for epoch, want := range map[int32]error{-1: nil, 0: nil, 1: kerr.FetchSessionIDNotFound} {
		req := kmsg.NewPtrFetchRequest()
		req.Version, req.SessionID, req.SessionEpoch = 11, 77, epoch
		req.Topics = []kmsg.FetchRequestTopic{{Topic: "t", Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
		resp := ask(t, b, req).(*kmsg.FetchResponse)
		if got := kerr.ErrorForCode(resp.ErrorCode); !errors.Is(got, want) || resp.SessionID != 0 {
			t.Errorf("epoch %d: got %v and session %d, want %v and none", epoch, got, resp.SessionID, want)
		} else if want == nil && len(resp.Topics[0].Partitions[0].RecordBatches) == 0 {
			t.Errorf("epoch %d: got no records", epoch)
		}
	}
}
