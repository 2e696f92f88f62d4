package broker_test

import (
	"fmt"
	"maps"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const transactionsTopic = "__transaction_state"

// txnProducer speaks the transaction protocol by hand, on a connection to its coordinator.
type txnProducer struct {
	*conn
	name      string
	timeoutMs int32
	id        int64
	epoch     int16
	sequences map[string]int32 // by topic
}

func (c *conn) findTransactions(name string) kmsg.FindCoordinatorResponseCoordinator {
	c.t.Helper()
	req := &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorType: 1, CoordinatorKeys: []string{name}}
	return c.ask(req).(*kmsg.FindCoordinatorResponse).Coordinators[0]
}

// txnStranger has no producer id yet.
func (c *conn) txnStranger(name string) *txnProducer {
	c.t.Helper()
	p := &txnProducer{name: name, timeoutMs: 600_000, id: -1, epoch: -1}
	return p.connect(c)
}

func (c *conn) newTxnProducer(name string) *txnProducer {
	c.t.Helper()
	p := c.txnStranger(name)
	expectCode(c.t, "InitProducerId", p.init(), nil)
	return p
}

// connect waits until the coordinator answers for the producer.
func (p *txnProducer) connect(anyBroker *conn) *txnProducer {
	anyBroker.t.Helper()
	eventually(anyBroker.t, "a coordinator", func() bool {
		found := anyBroker.findTransactions(p.name)
		if found.ErrorCode != 0 {
			return false
		}
		p.conn = dial(anyBroker.t, fmt.Sprintf("%s:%d", found.Host, found.Port))
		return !kerr.IsRetriable(kerr.ErrorForCode(p.status().ErrorCode))
	})
	return p
}

// twin is another process with the same producer id and epoch.
func (p *txnProducer) twin() *txnProducer {
	other := *p
	other.sequences = maps.Clone(p.sequences)
	return other.connect(p.conn)
}

// inTurn repeats a request while the last transaction is ending.
func (p *txnProducer) inTurn(ask func() int16) (code int16) {
	p.t.Helper()
	eventually(p.t, "the producer's turn", func() bool {
		code = ask()
		return code != kerr.ConcurrentTransactions.Code && code != kerr.CoordinatorLoadInProgress.Code
	})
	return code
}

func (p *txnProducer) initRequest() *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{Version: 4, TransactionalID: &p.name, TransactionTimeoutMillis: p.timeoutMs, ProducerID: p.id, ProducerEpoch: p.epoch}
}

// init is a bump if the producer has an epoch.
func (p *txnProducer) init() int16 {
	p.t.Helper()
	return p.inTurn(func() int16 {
		resp := p.ask(p.initRequest()).(*kmsg.InitProducerIDResponse)
		if resp.ErrorCode == 0 {
			p.id, p.epoch, p.sequences = resp.ProducerID, resp.ProducerEpoch, map[string]int32{}
		}
		return resp.ErrorCode
	})
}

func (p *txnProducer) addRequest(topics ...string) *kmsg.AddPartitionsToTxnRequest {
	req := &kmsg.AddPartitionsToTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: []int32{0}})
	}
	return req
}

func added(resp kmsg.Response) int16 {
	return resp.(*kmsg.AddPartitionsToTxnResponse).Topics[0].Partitions[0].ErrorCode
}

func (p *txnProducer) add(topics ...string) int16 {
	p.t.Helper()
	return p.inTurn(func() int16 { return added(p.ask(p.addRequest(topics...))) })
}

func (p *txnProducer) tryWrite(leader *conn, topic, value string) int16 {
	p.t.Helper()
	req := produceRequest(topic, batch(value).InTransaction(p.id, p.epoch, p.sequences[topic]).Bytes())
	req.TransactionID = &p.name
	code := produced(leader.ask(req)).ErrorCode
	if code == 0 {
		p.sequences[topic]++
	}
	return code
}

// write adds the topic first.
func (p *txnProducer) write(leader *conn, topic, value string) {
	p.t.Helper()
	expectCode(p.t, "adding "+topic, p.add(topic), nil)
	expectCode(p.t, "writing "+value, p.tryWrite(leader, topic, value), nil)
}

func (p *txnProducer) commitOffset(m *member, offset int64) {
	p.t.Helper()
	expectCode(p.t, "AddOffsetsToTxn", p.inTurn(func() int16 {
		req := &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: m.group}
		return p.ask(req).(*kmsg.AddOffsetsToTxnResponse).ErrorCode
	}), nil)
	resp := m.ask(&kmsg.TxnOffsetCommitRequest{
		Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: m.group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: m.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{
			{Offset: offset, LeaderEpoch: 3, Metadata: new("note")},
		}}},
	})
	expectCode(p.t, "TxnOffsetCommit", resp.(*kmsg.TxnOffsetCommitResponse).Topics[0].Partitions[0].ErrorCode, nil)
}

func (p *txnProducer) endRequest(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit}
}

func (p *txnProducer) end(commit bool) int16 {
	p.t.Helper()
	return p.inTurn(func() int16 { return p.ask(p.endRequest(commit)).(*kmsg.EndTxnResponse).ErrorCode })
}

// finish also waits for the markers.
func (p *txnProducer) finish(commit bool) {
	p.t.Helper()
	expectCode(p.t, "EndTxn", p.end(commit), nil)
	p.awaitState(map[bool]string{true: "CompleteCommit", false: "CompleteAbort"}[commit])
}

func (p *txnProducer) status() kmsg.DescribeTransactionsResponseTransactionState {
	p.t.Helper()
	return p.ask(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{p.name}}).(*kmsg.DescribeTransactionsResponse).TransactionStates[0]
}

func (p *txnProducer) awaitState(state string) {
	p.t.Helper()
	eventually(p.t, "the state "+state, func() bool { return p.status().State == state })
}

// committedValues returns what one read_committed fetch gives, and whether that reaches the high watermark.
func (c *conn) committedValues(topic string) (values string, settled bool) {
	c.t.Helper()
	req := fetchRequest(topic, 0)
	req.IsolationLevel = 1
	part := fetched(c.ask(req))
	decoded, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{IsolationLevel: kgo.ReadCommitted()}, &part, kgo.DefaultDecompressor(), nil)
	var texts []string
	for _, record := range decoded.Records {
		texts = append(texts, string(record.Value))
	}
	return strings.Join(texts, " "), decoded.Err == nil && next == part.HighWatermark
}

// awaitCommitted waits until no transaction is open in the topic.
func (c *conn) awaitCommitted(topic, want string) {
	c.t.Helper()
	var got string
	eventually(c.t, "the transactions in "+topic+" to end", func() (settled bool) {
		got, settled = c.committedValues(topic)
		return settled
	})
	equal(c.t, "what is committed in "+topic, got, want)
}

// expectHeldBack expects a transaction to be open in the topic.
func (c *conn) expectHeldBack(topic, want string) {
	c.t.Helper()
	got, settled := c.committedValues(topic)
	equal(c.t, "what is committed in "+topic+", and whether that is all", fmt.Sprintln(got, settled), fmt.Sprintln(want, false))
}
