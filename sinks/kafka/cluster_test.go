package kafka_test

import (
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
)

// cluster is two brokers as a client sees them. Both are proxies of one real broker, so that a test
// can move leaders, refuse batches and lose replies while real sequence checks go on behind them.
type cluster struct {
	t      *testing.T
	nodes  [2]net.Listener
	groups sync.WaitGroup

	mu      sync.Mutex
	backend *broker.Broker
	leader  int32
	// fault decides the fate of each produce request.
	fault func(*kmsg.ProduceRequest) fate
	// meddle decides that of every other request, unless it is nil. It can't refuse.
	meddle func(kmsg.Key) fate
	// batches are all that were sent, with the records still encoded.
	batches     []kmsg.RecordBatch
	maxInFlight int
}

type fate struct {
	refuse    *kerr.Error // answer this in the broker's place
	reason    string
	only      string             // refuse this topic, and let the broker have the others
	loseReply bool               // let the broker store it, then close the connection
	hold      <-chan struct{}    // delay the reply until this closes
	throttle  time.Duration      // tell the client to pause after a produce
	divert    func(frame []byte) // gets the request in the broker's place, and the connection closes
}

func newCluster(t *testing.T, properties map[string]string) *cluster {
	c := &cluster{t: t}
	c.replaceBroker(properties)
	t.Cleanup(c.groups.Wait)
	for id := range c.nodes {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		c.nodes[id] = listener
		context.AfterFunc(t.Context(), func() { _ = listener.Close() })
	}
	for id, listener := range c.nodes {
		c.groups.Go(func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				c.groups.Go(func() { c.serve(int32(id), conn) })
			}
		})
	}
	return c
}

// replaceBroker puts a new, empty broker behind the proxies.
func (c *cluster) replaceBroker(properties map[string]string) {
	small := map[string]string{"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1"}
	maps.Copy(small, properties)
	next, err := broker.Start(broker.Config{
		DataDir: c.t.TempDir(), ID: 1, Listen: "127.0.0.1:0", Properties: small,
		MinFreeSpace: new(int64), Logger: slog.New(slog.DiscardHandler),
	})
	must(c.t, err)
	c.t.Cleanup(func() { must(c.t, next.Close()) })
	var old *broker.Broker
	c.change(func() { old, c.backend = c.backend, next })
	if old != nil {
		must(c.t, old.Close())
	}
}

func (c *cluster) change(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *cluster) setFault(fault func(*kmsg.ProduceRequest) fate) {
	c.change(func() { c.fault = fault })
}

func (c *cluster) backendAddr() (addr string) {
	c.change(func() { addr = c.backend.Addr() })
	return addr
}

func (c *cluster) sent() (batches []kmsg.RecordBatch) {
	c.change(func() { batches = slices.Clone(c.batches) })
	return batches
}

type reply struct {
	frame []byte
	fate
}

func (c *cluster) serve(node int32, client net.Conn) {
	defer client.Close()
	backend, err := net.Dial("tcp", c.backendAddr())
	if err != nil {
		return
	}
	defer backend.Close()
	replies := make(chan reply, 100)
	defer close(replies)
	unanswered := 0
	c.groups.Go(func() {
		for r := range replies {
			if r.hold != nil {
				<-r.hold
			}
			c.change(func() { unanswered-- })
			if r.loseReply {
				_ = client.Close()
			}
			_ = writeFrame(client, r.frame)
		}
	})
	for frame, err := readFrame(client); err == nil; frame, err = readFrame(client) {
		r, err := c.handle(node, frame, backend)
		if err != nil {
			return
		}
		if r.frame != nil {
			c.change(func() { unanswered++; c.maxInFlight = max(c.maxInFlight, unanswered) })
			replies <- r
		}
	}
}

func (c *cluster) handle(node int32, frame []byte, backend net.Conn) (r reply, err error) {
	key, version := kmsg.Key(binary.BigEndian.Uint16(frame)), int16(binary.BigEndian.Uint16(frame[2:]))
	produce := &kmsg.ProduceRequest{Version: version, Acks: 1}
	if key == kmsg.Produce {
		clientIDBytes := binary.BigEndian.Uint16(frame[8:])
		if err := produce.ReadFrom(frame[10+clientIDBytes:]); err != nil {
			panic(err)
		}
		if r.fate = c.judge(node, produce); r.refuse != nil {
			r.frame, err = refuse(frame, produce, r.fate, backend)
			return r, err
		}
	} else {
		c.change(func() {
			if c.meddle != nil {
				r.fate = c.meddle(key)
			}
		})
	}
	if r.divert != nil {
		r.divert(frame)
		return r, io.EOF
	}
	if err := writeFrame(backend, frame); err != nil || produce.Acks == 0 {
		return r, err
	}
	if r.frame, err = readFrame(backend); err == nil && key == kmsg.Metadata {
		r.frame = c.rewriteMetadata(r.frame, version)
	} else if err == nil && key == kmsg.FindCoordinator {
		r.frame = c.rewriteCoordinator(r.frame, version)
	} else if err == nil && r.throttle > 0 {
		binary.BigEndian.PutUint32(r.frame[len(r.frame)-4:], uint32(r.throttle.Milliseconds())) // the reply's last field
	}
	return r, err
}

func (c *cluster) judge(node int32, produce *kmsg.ProduceRequest) fate {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, partition := range produce.Topics[0].Partitions {
		var batch kmsg.RecordBatch
		if err := batch.ReadFrom(partition.Records); err != nil {
			panic(err)
		}
		c.batches = append(c.batches, batch)
	}
	switch {
	case node != c.leader:
		return fate{refuse: kerr.NotLeaderForPartition}
	case c.fault != nil:
		return c.fault(produce)
	}
	return fate{}
}

func refuse(frame []byte, produce *kmsg.ProduceRequest, f fate, backend net.Conn) ([]byte, error) {
	response, passed := &kmsg.ProduceResponse{Version: produce.Version}, *produce
	passed.Topics = slices.DeleteFunc(slices.Clone(produce.Topics), func(t kmsg.ProduceRequestTopic) bool { return f.only == "" || t.Topic == f.only })
	if len(passed.Topics) > 0 {
		header := slices.Clone(frame[:10+binary.BigEndian.Uint16(frame[8:])])
		answer, err := exchange(backend, passed.AppendTo(header))
		if err == nil {
			err = response.ReadFrom(answer[4:])
		}
		if err != nil {
			return nil, err
		}
	}
	for _, asked := range produce.Topics {
		if f.only != "" && asked.Topic != f.only {
			continue
		}
		topic := kmsg.ProduceResponseTopic{Topic: asked.Topic}
		for _, p := range asked.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.ProduceResponseTopicPartition{
				Partition: p.Partition, ErrorCode: f.refuse.Code, ErrorMessage: &f.reason, LogAppendTime: -1,
			})
		}
		response.Topics = append(response.Topics, topic)
	}
	return response.AppendTo(slices.Clone(frame[4:8])), nil
}

func exchange(conn net.Conn, frame []byte) ([]byte, error) {
	if err := writeFrame(conn, frame); err != nil {
		return nil, err
	}
	return readFrame(conn)
}

const headerBytes = 5 // of a response: correlation id, and no tagged fields

func (c *cluster) rewriteCoordinator(frame []byte, version int16) []byte {
	found := kmsg.FindCoordinatorResponse{Version: version}
	if err := found.ReadFrom(frame[headerBytes:]); err != nil {
		panic(err)
	}
	found.NodeID, found.Host, found.Port = 1, "127.0.0.1", int32(c.nodes[1].Addr().(*net.TCPAddr).Port)
	return found.AppendTo(slices.Clone(frame[:headerBytes]))
}

func (c *cluster) rewriteMetadata(frame []byte, version int16) []byte {
	metadata := kmsg.MetadataResponse{Version: version}
	if err := metadata.ReadFrom(frame[headerBytes:]); err != nil {
		panic(err)
	}
	metadata.Brokers = nil
	for id, node := range c.nodes {
		port := int32(node.Addr().(*net.TCPAddr).Port)
		metadata.Brokers = append(metadata.Brokers, kmsg.MetadataResponseBroker{NodeID: int32(id), Host: "127.0.0.1", Port: port})
	}
	for _, topic := range metadata.Topics {
		for i := range topic.Partitions {
			c.change(func() { topic.Partitions[i].Leader = c.leader })
		}
	}
	return metadata.AppendTo(slices.Clone(frame[:headerBytes]))
}

func readFrame(conn net.Conn) ([]byte, error) {
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(conn, frame)
	return frame, err
}

func writeFrame(conn net.Conn, frame []byte) error {
	_, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
	return err
}
