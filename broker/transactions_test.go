package broker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/broker/internal/controller"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/internal/durable"
)

const (
	oneCoordinator = "transaction.state.log.num.partitions=1"
	timeoutCheck   = "transaction.abort.timed.out.transaction.cleanup.interval.ms"
)

func TestAnOpenTransactionIsCommittedAfterARestart(t *testing.T) {
	afterEachEnd(t, func(t *testing.T, stop func(*rig) broker.Config) {
		r := start(t)
		r.create("t")
		p, m := r.newTxnProducer("p"), r.newMember("g", "t")
		p.write(r.conn, "t", "before")
		p.commitOffset(m, 7)

		r = startWith(t, stop(r))
		p.connect(r.conn).write(r.conn, "t", "after")
		r.expectHeldBack("t", "")
		p.finish(true)

		r = startWith(t, stop(r))
		expectCode(t, "the commit again", p.connect(r.conn).end(true), nil)
		r.awaitCommitted("t", "before after")
		m.connect(r.conn)
		equal(t, "the group's offset", m.offset(), "7 3 note")
		equal(t, "the next epoch", r.newTxnProducer("p").epoch, 1)
	})
}

// othersThan returns the brokers of three but one.
func othersThan(id int32) (first, second int32) {
	others := slices.DeleteFunc(slices.Clone(all), func(other int32) bool { return other == id })
	return others[0], others[1]
}

func TestTheNextCoordinatorWritesTheMarkersThatTheLastDidNot(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, oneCoordinator)
	p := c.any().newTxnProducer("p")
	coordinator := c.any().findTransactions("p").NodeID
	steady, absent := othersThan(coordinator)
	c.createOn("near", []int32{steady})
	c.createOn("far", []int32{absent})
	p.write(c.running[steady].conn, "near", "a")
	p.write(c.running[absent].conn, "far", "b")
	expectCode(t, "a commit at another broker", c.running[steady].ask(p.endRequest(true)).(*kmsg.EndTxnResponse).ErrorCode, kerr.NotCoordinator)

	c.stop(absent)
	expectCode(t, "the commit", p.end(true), nil)
	c.running[steady].awaitCommitted("near", "a")
	equal(t, "the state with one marker of two", p.status().State, "PrepareCommit")
	expectCode(t, "an abort meanwhile", p.end(false), kerr.InvalidTxnState)
	c.stop(coordinator)

	c.start(absent)
	c.running[absent].awaitCommitted("far", "b")
	expectCode(t, "the commit again", p.connect(c.any().conn).end(true), nil)
	p.write(c.running[steady].conn, "near", "dropped")
	p.finish(false)
	c.running[steady].awaitCommitted("near", "a")
}

func TestAMarkerFollowsItsPartitionToANewLeaderAndWaitsForItsReplicas(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, oneCoordinator)
	p := c.any().newTxnProducer("p")
	first, second := othersThan(c.any().findTransactions("p").NodeID)
	c.createOn("t", []int32{first, second}, "min.insync.replicas=2")
	p.write(c.running[first].conn, "t", "a")
	c.stop(first)
	leader := c.await("t", second, second)
	expectCode(t, "the commit", p.end(true), nil)
	expectCode(t, "the next transaction", added(p.ask(p.addRequest("t"))), kerr.ConcurrentTransactions)
	equal(t, "the state with too few replicas", p.status().State, "PrepareCommit")
	c.start(first)
	p.awaitState("CompleteCommit")
	leader.awaitCommitted("t", "a")
}

func TestACoordinatorThatMayBeDeposedConfirmsAndFencesNothing(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, oneCoordinator)
	zombie, p := c.any().newTxnProducer("p"), c.any().newTxnProducer("p")
	coordinator := c.any().findTransactions("p").NodeID
	c.createOn("t", []int32{coordinator})
	p.write(c.running[coordinator].conn, "t", "a")
	p.finish(true)
	c.stop(othersThan(coordinator))
	expectCode(t, "what looks like a repeated commit", p.end(true), kerr.NotCoordinator)
	expectCode(t, "what looks like an old epoch", zombie.add("t"), kerr.NotCoordinator)
	c.start(all...)
	eventually(t, "the commit to be confirmed", func() bool { return p.connect(c.any().conn).end(true) == 0 })
}

func TestTransactionsWaitUntilEveryMemberHasThem(t *testing.T) {
	current := controller.Protocols
	defer func() { controller.Protocols = current }()
	controller.Protocols.Max = metadata.TransactionsProtocol - 1
	r := start(t)
	found := r.findTransactions("p")
	expectCode(t, "a coordinator", found.ErrorCode, kerr.CoordinatorNotAvailable)
	equal(t, "the reason is given", strings.Contains(*found.ErrorMessage, "every member of the cluster has been upgraded"), true)
	must(t, r.broker.Close())
	controller.Protocols = current
	r.restart().newTxnProducer("p")
}

func TestAnOverdueTransactionIsAbortedAndItsProducerFenced(t *testing.T) {
	r := start(t)
	r.create("t")
	brief, patient := r.txnStranger("brief"), r.txnStranger("patient")
	brief.timeoutMs, patient.timeoutMs = 1, 3_600_000
	r.config.Properties[timeoutCheck] = "2147483647"
	r = r.restart()
	for _, p := range []*txnProducer{brief, patient} {
		expectCode(t, "InitProducerId", p.connect(r.conn).init(), nil)
		p.write(r.conn, "t", p.name)
	}
	r.config.Properties[timeoutCheck] = "1"
	r = r.restart()
	brief.connect(r.conn).awaitState("CompleteAbort")
	expectCode(t, "its write", brief.tryWrite(r.conn, "t", "late"), kerr.InvalidProducerEpoch)
	expectCode(t, "its commit", brief.end(true), kerr.ProducerFenced)
	equal(t, "it is logged", r.log.has("outlasted its timeout"), true)
	patient.connect(r.conn).finish(true)
	r.awaitCommitted("t", "patient")
}

// storedStates returns the records of one partition of the state topic, as "id:state".
func (c *conn) storedStates(index int32) string {
	req := fetchRequest(transactionsTopic, 0)
	req.Topics[0].Partitions[0].Partition = index
	part := fetched(c.ask(req))
	decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &part, kgo.DefaultDecompressor(), nil)
	var texts []string
	for _, record := range decoded.Records {
		key, value := kmsg.TxnMetadataKey{}, kmsg.TxnMetadataValue{State: kmsg.TransactionStateDead}
		if must(c.t, key.ReadFrom(record.Key)); record.Value != nil {
			must(c.t, value.ReadFrom(record.Value))
		}
		texts = append(texts, fmt.Sprint(key.TransactionalID, ":", value.State))
	}
	return strings.Join(texts, " ")
}

func TestAnIdleIDExpiresWithATombstoneAndBeginsAnew(t *testing.T) {
	r := start(t)
	r.create("t")
	idle, busy := r.newTxnProducer("a"), r.newTxnProducer("b")
	idle.write(r.conn, "t", "x")
	idle.finish(true)
	busy.write(r.conn, "t", "y")
	r.config.Properties["transactional.id.expiration.ms"], r.config.Properties["transaction.remove.expired.transaction.cleanup.interval.ms"] = "1", "1"
	r = r.restart()
	idle.connect(r.conn)
	eventually(t, "the id to expire", func() bool { return idle.status().ErrorCode == kerr.TransactionalIDNotFound.Code })
	equal(t, "the records, by Java's hash of the id", r.storedStates('a'%50), "a:Empty a:Ongoing a:PrepareCommit a:CompleteCommit a:Dead")
	equal(t, "the state of an id in use", busy.connect(r.conn).status().State, "Ongoing")
	expectCode(t, "the old producer", idle.add("t"), kerr.InvalidProducerIDMapping)
	again := r.newTxnProducer("a")
	equal(t, "it has a new producer id at epoch 0", again.id != idle.id && again.epoch == 0, true)
}

func TestATransactionEndsWhenProducesHaveStoppedForWantOfSpace(t *testing.T) {
	r := start(t)
	r.create("t")
	p := r.newTxnProducer("p")
	p.write(r.conn, "t", "a")
	free, _, err := durable.Space(r.config.DataDir)
	must(t, err)
	r.config.MinFreeSpace = new(free + free/2)
	r = r.restart()
	expectCode(t, "a write", p.connect(r.conn).tryWrite(r.conn, "t", "b"), kerr.KafkaStorageError)
	p.finish(true)
	r.awaitCommitted("t", "a")
}

func TestTransactionsBackToBackAreNotSentAway(t *testing.T) {
	r := start(t)
	r.create("t")
	p, sentAway := r.newTxnProducer("p"), 0
	for range 20 {
		p.send(p.addRequest("t"))
		p.send(p.endRequest(true))
		code := added(p.receive(p.addRequest()))
		p.receive(p.endRequest(true))
		if code != 0 {
			sentAway++
		}
	}
	// A stalled machine can outlast the wait. Without it, all but the first are sent away.
	equal(t, fmt.Sprintf("most began at once, but for %d", sentAway), sentAway < 5, true)
}

func TestTheStateTopicIsTheBrokersOwn(t *testing.T) {
	r := start(t)
	p := r.newTxnProducer("p")
	expectCode(t, "adding it to a transaction", p.add(transactionsTopic), kerr.InvalidTopicException)
	expectCode(t, "deleting it", r.tryDelete(transactionsTopic), kerr.InvalidRequest)
	p.name = strings.Repeat("p", 1<<15)
	expectCode(t, "an id that its key cannot hold", p.init(), kerr.InvalidRequest)
}

func TestGoldenTransactionsKeepTheirOutcomes(t *testing.T) {
	if *newGolden != "" {
		writeGoldenTransactions(t, filepath.Join("testdata", "transactions-"+*newGolden))
	}
	dirs, err := filepath.Glob("testdata/transactions-*")
	must(t, err)
	equal(t, "there are golden transactions", len(dirs) > 0, true)
	for _, dir := range dirs {
		config := newConfig(t, timeoutCheck+"=2147483647")
		must(t, os.CopyFS(config.DataDir, os.DirFS(dir)))
		r := startWith(t, config)
		producers, m := map[string]*txnProducer{}, r.newMember("g", "t")
		for name, state := range map[string]string{"committed": "CompleteCommit", "aborted": "CompleteAbort", "open": "Ongoing"} {
			p := r.txnStranger(name)
			equal(t, "the state of "+name, p.status().State, state)
			p.id, p.epoch, producers[name] = p.status().ProducerID, p.status().ProducerEpoch, p
		}
		r.expectHeldBack("t", "committed")
		equal(t, "the group's offset", m.offset(), "1 3 note")
		expectCode(t, "a commit of the aborted one", producers["aborted"].end(true), kerr.InvalidTxnState)
		producers["open"].finish(true)
		r.awaitCommitted("t", "committed open plain")
		equal(t, "the group's offset after the commit", m.offset(), "3 3 note")
		equal(t, "something was rebuilt or reported", r.log.has("level=WARN") || r.log.has("level=ERROR"), false)
	}
}

// writeGoldenTransactions leaves two transactions before the checkpoints, and an open one after them.
func writeGoldenTransactions(t *testing.T, dir string) {
	r := start(t, oneCoordinator, "offsets.topic.num.partitions=1")
	r.create("t", "retention.ms=-1", "segment.ms=9223372036854775807")
	for i, name := range []string{"committed", "aborted", "open"} {
		if name == "open" {
			r = r.restart()
		}
		p := r.newTxnProducer(name)
		p.write(r.conn, "t", name)
		if p.commitOffset(r.newMember("g", "t"), int64(i+1)); name != "open" {
			p.finish(name == "committed")
		}
	}
	r.produce("t", batch("plain"))
	must(t, os.CopyFS(dir, os.DirFS(r.crashImage().DataDir)))
}
