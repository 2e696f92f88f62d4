package broker_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Each check uses a transactional id with the name of its topic.
func init() {
	maps.Copy(conformance, map[string]func(*testing.T, *conn, string){
		"transactions_commit_and_abort":              transactionsCommitAndAbort,
		"an_id_begins_at_epoch_0_and_counts_up":      epochsCountUp,
		"bad_transaction_requests_are_refused":       badTransactionRequestsAreRefused,
		"a_new_producer_aborts_and_fences_the_old":   newProducerFencesTheOld,
		"a_transaction_can_be_ended_again":           transactionCanBeEndedAgain,
		"a_write_outside_a_transaction_is_refused":   writeOutsideIsRefused,
		"offsets_share_their_transactions_fate":      offsetsShareTheirTransactionsFate,
		"transactions_are_described_and_listed":      transactionsAreDescribedAndListed,
		"a_transaction_ends_without_a_deleted_topic": transactionEndsWithoutDeletedTopic,
	})
}

func transactionsCommitAndAbort(t *testing.T, c *conn, topic string) {
	p := c.newTxnProducer(topic)
	p.write(c, topic, "kept")
	c.produce(topic, batch("plain"))
	c.expectHeldBack(topic, "")
	p.finish(true)
	p.write(c, topic, "dropped")
	c.expectHeldBack(topic, "kept plain")
	p.finish(false)
	c.awaitCommitted(topic, "kept plain")
	c.expectLog(topic, "0:kept 1:plain 3:dropped")
	equal(t, "the end, after two markers", c.lookUp(topic, latest).Offset, 5)
}

func epochsCountUp(t *testing.T, c *conn, topic string) {
	first, second := c.newTxnProducer(topic), c.newTxnProducer(topic)
	equal(t, "the epochs, and whether the producer id is the same", fmt.Sprint(first.epoch, second.epoch, first.id == second.id), "0 1 true")
	unanswered := second.twin()
	expectCode(t, "a bump", second.init(), nil)
	expectCode(t, "the same bump again", unanswered.init(), nil)
	equal(t, "their epochs", [2]int16{second.epoch, unanswered.epoch}, [2]int16{2, 2})
	expectCode(t, "a bump from an older epoch", first.init(), kerr.ProducerFenced)
	old := first.initRequest()
	old.Version = 3
	expectCode(t, "the same in version 3", first.ask(old).(*kmsg.InitProducerIDResponse).ErrorCode, kerr.InvalidProducerEpoch)
}

func badTransactionRequestsAreRefused(t *testing.T, c *conn, topic string) {
	p := c.newTxnProducer(topic)
	changed := func(change func(*txnProducer)) *txnProducer {
		other := p.twin()
		change(other)
		return other
	}
	expectCode(t, "an empty id", changed(func(p *txnProducer) { p.name = "" }).init(), kerr.InvalidRequest)
	expectCode(t, "no timeout", changed(func(p *txnProducer) { p.timeoutMs = 0 }).init(), kerr.InvalidTransactionTimeout)
	expectCode(t, "a timeout of over an hour", changed(func(p *txnProducer) { p.timeoutMs = 3_600_001 }).init(), kerr.InvalidTransactionTimeout)
	expectCode(t, "a producer id without an epoch", changed(func(p *txnProducer) { p.epoch = -1 }).init(), kerr.InvalidRequest)
	for name, other := range map[string]*txnProducer{
		"another producer id": changed(func(p *txnProducer) { p.id++ }),
		"an unknown id":       changed(func(p *txnProducer) { p.name = "unknown" }).connect(c),
	} {
		expectCode(t, "adding with "+name, other.add(topic), kerr.InvalidProducerIDMapping)
		expectCode(t, "ending with "+name, other.end(true), kerr.InvalidProducerIDMapping)
	}
	codes := map[string]int16{}
	for _, result := range p.ask(p.addRequest(topic, "unknown")).(*kmsg.AddPartitionsToTxnResponse).Topics {
		codes[result.Topic] = result.Partitions[0].ErrorCode
	}
	expectCode(t, "an unknown topic", codes["unknown"], kerr.UnknownTopicOrPartition)
	expectCode(t, "the topic beside it", codes[topic], kerr.OperationNotAttempted)
	expectCode(t, "a commit of nothing", p.end(true), kerr.InvalidTxnState)
	expectCode(t, "an abort of nothing", p.end(false), kerr.InvalidTxnState)
}

func newProducerFencesTheOld(t *testing.T, c *conn, topic string) {
	zombie := c.newTxnProducer(topic)
	zombie.write(c, topic, "dropped")
	successor := c.newTxnProducer(topic)
	equal(t, "the successor's epoch", successor.epoch, 2)
	expectCode(t, "the zombie's write", zombie.tryWrite(c, topic, "late"), kerr.InvalidProducerEpoch)
	successor.write(c, topic, "kept")
	add, end := zombie.addRequest(topic), zombie.endRequest(false)
	for version, want := range map[int16]*kerr.Error{1: kerr.InvalidProducerEpoch, 2: kerr.ProducerFenced} {
		add.Version, end.Version = version, version
		expectCode(t, "its AddPartitionsToTxn", added(zombie.ask(add)), want)
		expectCode(t, "its EndTxn", zombie.ask(end).(*kmsg.EndTxnResponse).ErrorCode, want)
	}
	successor.finish(true)
	c.awaitCommitted(topic, "kept")
}

func transactionCanBeEndedAgain(t *testing.T, c *conn, topic string) {
	p := c.newTxnProducer(topic)
	for _, commit := range []bool{true, false} {
		p.write(c, topic, fmt.Sprint(commit))
		expectCode(t, "the end, from another process", p.twin().end(commit), nil)
		expectCode(t, "the same again", p.twin().end(commit), nil)
		expectCode(t, "the opposite", p.end(!commit), kerr.InvalidTxnState)
	}
	c.awaitCommitted(topic, "true")
}

func writeOutsideIsRefused(t *testing.T, c *conn, topic string) {
	p := c.newTxnProducer(topic)
	expectCode(t, "a write before AddPartitionsToTxn", p.tryWrite(c, topic, "stray"), kerr.InvalidTxnState)
	p.write(c, topic, "dropped")
	p.finish(false)
	expectCode(t, "a write after the marker", p.tryWrite(c, topic, "stray"), kerr.InvalidTxnState)
	c.produce(topic, batch("plain"))
	c.awaitCommitted(topic, "plain")
}

func offsetsShareTheirTransactionsFate(t *testing.T, c *conn, topic string) {
	p, m := c.newTxnProducer(topic), c.newMember(topic, topic)
	p.commitOffset(m, 5)
	equal(t, "the offset in the transaction", m.offset(), noOffset)
	p.finish(true)
	equal(t, "the offset after the commit", m.offset(), "5 3 note")
	p.commitOffset(m, 9)
	p.finish(false)
	equal(t, "the offset after an abort", m.offset(), "5 3 note")
}

func transactionsAreDescribedAndListed(t *testing.T, c *conn, topic string) {
	expectCode(t, "an unknown id", c.txnStranger(topic).status().ErrorCode, kerr.TransactionalIDNotFound)
	p := c.newTxnProducer(topic)
	described := func() string {
		s := p.status()
		var topics []string
		for _, t := range s.Topics {
			topics = append(topics, fmt.Sprint(t.Topic == topic, t.Partitions))
		}
		return fmt.Sprintln(s.State, s.TimeoutMillis, s.StartTimestamp > 0, s.ProducerID == p.id, s.ProducerEpoch, topics)
	}
	equal(t, "a new id", described(), "Empty 600000 false true 0 []\n")
	p.write(c, topic, "a")
	equal(t, "an open transaction", described(), "Ongoing 600000 true true 0 [true [0]]\n")
	for name, test := range map[string]struct {
		change func(*kmsg.ListTransactionsRequest)
		want   string
	}{
		"no filter":         {func(*kmsg.ListTransactionsRequest) {}, "true [] 0"},
		"its state":         {func(r *kmsg.ListTransactionsRequest) { r.StateFilters = []string{"Ongoing", "Lost"} }, "true [Lost] 0"},
		"an unknown state":  {func(r *kmsg.ListTransactionsRequest) { r.StateFilters = []string{"Lost"} }, "false [Lost] 0"},
		"its producer":      {func(r *kmsg.ListTransactionsRequest) { r.ProducerIDFilters = []int64{p.id + 1, p.id} }, "true [] 0"},
		"another producer":  {func(r *kmsg.ListTransactionsRequest) { r.ProducerIDFilters = []int64{p.id + 1} }, "false [] 0"},
		"a long duration":   {func(r *kmsg.ListTransactionsRequest) { r.DurationFilterMillis = 600_000 }, "false [] 0"},
		"a pattern":         {func(r *kmsg.ListTransactionsRequest) { r.TransactionalIDPattern = new(".*_listed") }, "true [] 0"},
		"a part of its id":  {func(r *kmsg.ListTransactionsRequest) { r.TransactionalIDPattern = new("listed") }, "false [] 0"},
		"a pattern in vain": {func(r *kmsg.ListTransactionsRequest) { r.TransactionalIDPattern = new("(") }, "false [] 128"},
	} {
		req := &kmsg.ListTransactionsRequest{Version: 2, DurationFilterMillis: -1}
		test.change(req)
		var resp *kmsg.ListTransactionsResponse
		p.inTurn(func() int16 {
			resp = p.ask(req).(*kmsg.ListTransactionsResponse)
			return resp.ErrorCode
		})
		found := slices.ContainsFunc(resp.TransactionStates, func(s kmsg.ListTransactionsResponseTransactionState) bool {
			return s.TransactionalID == topic && s.ProducerID == p.id && s.TransactionState == "Ongoing"
		})
		equal(t, "the list with "+name, fmt.Sprint(found, resp.UnknownStateFilters, resp.ErrorCode), test.want)
	}
	p.finish(true)
	equal(t, "a committed transaction", described(), "CompleteCommit 600000 true true 0 []\n")
}

func transactionEndsWithoutDeletedTopic(t *testing.T, c *conn, topic string) {
	p, doomed := c.newTxnProducer(topic), topic+"-doomed"
	c.create(doomed)
	eventually(t, "the topic to be added", func() bool { return p.add(doomed) == 0 })
	p.write(c, topic, "kept")
	expectCode(t, "the deletion", c.tryDelete(doomed), nil)
	p.finish(true)
	c.awaitCommitted(topic, "kept")
}
