package broker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/durable"
)

// fewPartitions keeps a broker with transactions and groups quick to start and to copy.
var fewPartitions = []string{"transaction.state.log.num.partitions=1", "offsets.topic.num.partitions=1"}

// These helpers are for the topic "t".

func committedFetch(offset int64) *kmsg.FetchRequest {
	req := fetchRequest("t", offset)
	req.IsolationLevel = 1
	return req
}

func (c *conn) lookUpCommitted(timestamp int64) int64 {
	c.t.Helper()
	req := listOffsetsRequest("t", timestamp)
	req.IsolationLevel = 1
	return listed(c.ask(req)).Offset
}

// abortsFrom returns the first offsets of the aborted transactions that a fetch of one batch lists.
func (c *conn) abortsFrom(offset int64) string {
	c.t.Helper()
	req := committedFetch(offset)
	req.Topics[0].Partitions[0].PartitionMaxBytes = 1
	part, firsts := fetched(c.ask(req)), []int64{}
	for _, a := range part.AbortedTransactions {
		firsts = append(firsts, a.FirstOffset)
	}
	return fmt.Sprint(kerr.ErrorForCode(part.ErrorCode), firsts)
}

func TestAFetchInsideAnAbortedTransactionListsItAfterARestartAndAfterDamage(t *testing.T) {
	t.Parallel()
	afterEachEnd(t, func(t *testing.T, stop func(*rig) broker.Config) {
		r := start(t, fewPartitions...)
		r.create("t", "segment.bytes=1024")
		long, short := r.newTxnProducer("long"), r.newTxnProducer("short")
		long.write(r.conn, "t", padded("a", 900))
		short.write(r.conn, "t", "b")
		short.finish(false)
		long.write(r.conn, "t", padded("c", 900))
		long.finish(false)
		long.write(r.conn, "t", "d")
		long.finish(true)
		expect := func() {
			t.Helper()
			for offset, want := range []string{"[0]", "[1 0]", "[1 0]", "[0]", "[0]", "[]"} {
				equal(t, fmt.Sprint("the aborts at ", offset), r.abortsFrom(int64(offset)), "<nil> "+want)
			}
			r.awaitCommitted("t", "d")
		}
		expect()
		r = startWith(t, stop(r))
		expect()

		must(t, os.Remove(files(t, r.config, "topics/t.*/0/*/aborts")[0]))
		part := fetched(r.ask(committedFetch(0)))
		equal(t, "the error and the bytes without the list", fmt.Sprint(part.ErrorCode, len(part.RecordBatches)), fmt.Sprint(kerr.KafkaStorageError.Code, 0))
		eventually(t, "the list to be rebuilt", func() bool { return r.abortsFrom(1) == "<nil> [1 0]" })
		expect()
	})
}

func TestAnOpenTransactionHoldsBackLookupsLongPollsAndRetention(t *testing.T) {
	t.Parallel()
	r := start(t, append(fewPartitions, quickRetention)...)
	r.create("t", "segment.bytes=1024")
	p := r.newTxnProducer("p")
	r.produce("t", batch(padded("before", 900)))
	p.write(r.conn, "t", padded("open", 900))
	later := batch("later")
	later.FirstTimestamp += 60_000
	r.produce("t", later)
	equal(t, "the latest", [2]int64{r.lookUpCommitted(latest), r.lookUp("t", latest).Offset}, [2]int64{1, 3})
	equal(t, "the first since a time", [2]int64{r.lookUpCommitted(later.FirstTimestamp), r.lookUp("t", later.FirstTimestamp).Offset}, [2]int64{-1, 2})
	equal(t, "the stable offset of any fetch", r.fetch("t", 0).LastStableOffset, 1)

	r.alter(ofTopic("t"), "retention.bytes=1")
	eventually(t, "retention", func() bool { return r.lookUp("t", earliest).Offset > 0 })
	r = r.restart()
	equal(t, "the earliest offset", r.lookUp("t", earliest).Offset, 1)
	r.alter(ofTopic("t"), "retention.bytes=-1")

	poll := committedFetch(1)
	poll.MinBytes, poll.MaxWaitMillis = 1, 2*int32(patience.Milliseconds())
	poller := dial(t, r.broker.Addr())
	poller.send(poll)
	p.connect(r.conn).finish(true)
	r.expectRecords(fetched(poller.receive(poll)), "1:open.... 2:later")
}

func TestPipelinedBatchesKeepTheirOrderBehindTheCheckOfTheFirst(t *testing.T) {
	t.Parallel()
	r := start(t, fewPartitions...)
	r.create("t")
	p := r.newTxnProducer("p")
	write := func(sequence int32) *kmsg.ProduceRequest {
		req := produceRequest("t", batch(fmt.Sprint(sequence)).InTransaction(p.id, p.epoch, sequence).Bytes())
		req.TransactionID = &p.name
		return req
	}
	expectCode(t, "adding the topic", p.add("t"), nil)
	for sequence := range int32(5) {
		r.send(write(sequence))
	}
	for sequence := range int32(5) {
		equal(t, "the offset", produced(r.receive(write(sequence))).BaseOffset, int64(sequence))
	}
	expectCode(t, "a batch outside it", r.tryProduce("t", batch("x").From(p.id, p.epoch, 5)).ErrorCode, kerr.InvalidTxnState)
	expectCode(t, "no transactional id", r.tryProduce("t", batch("x").InTransaction(p.id, p.epoch, 5)).ErrorCode, kerr.TransactionalIDAuthorizationFailed)
	expectCode(t, "no producer", r.tryProduce("t", batch("x").InTransaction(-1, -1, -1)).ErrorCode, kerr.InvalidRecord)
}

func (c *conn) writeMarker(id int64, epoch int16, commit bool) int16 {
	c.t.Helper()
	return c.writeMarkerAs(1000, id, epoch, commit)
}

func (c *conn) writeMarkerAs(coordinatorEpoch int32, id int64, epoch int16, commit bool) int16 {
	c.t.Helper()
	req := &kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: id, ProducerEpoch: epoch, Committed: commit, CoordinatorEpoch: coordinatorEpoch,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "t", Partitions: []int32{0}}},
	}}}
	return c.ask(req).(*kmsg.WriteTxnMarkersResponse).Markers[0].Topics[0].Partitions[0].ErrorCode
}

func TestAnOperatorCanFindAnOpenTransactionAndOnlyAbortIt(t *testing.T) {
	t.Parallel()
	r := start(t, fewPartitions...)
	r.create("t")
	r.produce("t", batch("plain"))
	p := r.newTxnProducer("p")
	p.write(r.conn, "t", "hung")
	req := &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "t", Partitions: []int32{0, 1}}}}
	parts := r.ask(req).(*kmsg.DescribeProducersResponse).Topics[0].Partitions
	found := parts[0].ActiveProducers[0]
	equal(t, "the producer", fmt.Sprint(found.ProducerID, found.LastSequence, found.CoordinatorEpoch, found.CurrentTxnStartOffset), fmt.Sprint(p.id, 0, -1, 1))
	expectCode(t, "another partition", parts[1].ErrorCode, kerr.UnknownTopicOrPartition)

	expectCode(t, "a commit", r.writeMarker(p.id, p.epoch, true), kerr.ClusterAuthorizationFailed)
	expectCode(t, "another epoch", r.writeMarker(p.id, p.epoch+1, false), kerr.InvalidProducerEpoch)
	expectCode(t, "the abort", r.writeMarker(p.id, p.epoch, false), nil)
	expectCode(t, "a second", r.writeMarker(p.id, p.epoch, false), kerr.InvalidTxnState)
	p.finish(false) // its coordinator is not fenced
	p.write(r.conn, "t", "next")
	expectCode(t, "the coordinator epoch of before", r.writeMarkerAs(found.CoordinatorEpoch, p.id, p.epoch, false), kerr.TransactionCoordinatorFenced)
	p.finish(true)
	r.awaitCommitted("t", "plain next")
}

func TestALastCopyThatMayHaveLostAMarkerWaitsForTheOperator(t *testing.T) {
	t.Parallel()
	afterEachEnd(t, func(t *testing.T, stop func(*rig) broker.Config) {
		r := start(t, fewPartitions...)
		r.create("t")
		p := r.newTxnProducer("p")
		p.write(r.conn, "t", "aborted")
		p.finish(false)
		r.produce("t", batch("plain"))
		config := stop(r)
		flip(t, config, "\x20\x00\x00\x00\x08\x00\x00\x00\x00\x0c") // the marker's record
		r = startWith(t, config)
		r.fetch("t", 0)
		accept := filepath.Join(files(t, config, "topics/t.*/0")[0], "accept-loss-1-1")
		eventually(t, "the log to name the file", func() bool { return r.log.has(accept) })
		expectCode(t, "a fetch", r.fetch("t", 2).ErrorCode, kerr.KafkaStorageError)
		expectCode(t, "a produce", r.tryProduce("t", batch("x")).ErrorCode, kerr.KafkaStorageError)

		must(t, os.WriteFile(accept, nil, 0o600))
		eventually(t, "the partition to return", func() bool { return r.fetch("t", 0).ErrorCode == 0 })
		r = r.restart()
		r.writeMarker(p.id, p.epoch, false) // without a checkpoint, the transaction is open again
		p.connect(r.conn).write(r.conn, "t", "next")
		p.finish(true)
		first, _ := r.committedValues("t")
		equal(t, "what a fetch gives up to the hole", first, "")
		equal(t, "the stable offset is the end", r.lookUpCommitted(latest), r.lookUp("t", latest).Offset)
		equal(t, "the aborts at the next transaction", r.abortsFrom(r.lookUp("t", latest).Offset-2), "<nil> []")
	})
}

func TestANewLeaderKnowsTheOpenAndTheAbortedTransactions(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, fewPartitions...)
	c.createOn("t", []int32{1, 2, 3})
	p, first := c.any().newTxnProducer("p"), c.running[1].conn
	p.write(first, "t", "aborted")
	p.finish(false)
	p.write(first, "t", "open")
	c.stop(1)
	next := c.await("t", 2, 2, 3)
	eventually(t, "the stable offset", func() bool { return next.lookUpCommitted(latest) == 2 })
	next.expectHeldBack("t", "")
	p.connect(next.conn).finish(true)
	next.awaitCommitted("t", "open")
}

func TestAMarkerIsCommittedWhenEveryDiskIsBelowItsFloor(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2, append(fewPartitions, "min.insync.replicas=2")...)
	c.createOn("t", []int32{1, 2})
	p := c.any().newTxnProducer("p")
	p.write(c.running[1].conn, "t", "a")
	free, _, err := durable.Space(c.configs[1].DataDir)
	must(t, err)
	c.stop(1, 2)
	for id, config := range c.configs {
		config.MinFreeSpace = new(free + free/2)
		c.configs[id] = config
	}
	c.start(1, 2)
	p.connect(c.any().conn).finish(true)
	c.running[c.any().describe("t", false).Partitions[0].Leader].awaitCommitted("t", "a")
}
