package broker_test

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	backlogBatchBytes = 64 << 10
	batchesInAReply   = 3
	warmUpFetches     = 2
)

func (c *conn) fillBacklog(topic, label string, batches int) {
	c.t.Helper()
	for i := range batches {
		c.produce(topic, batch(padded(fmt.Sprint(label, i), backlogBatchBytes)))
	}
}

// catchUp reads in order until the broker has read ahead, and returns the fetch that it expects.
func (c *conn) catchUp(req *kmsg.FetchRequest) *kmsg.FetchRequest {
	c.t.Helper()
	asked := &req.Topics[0].Partitions[0]
	asked.PartitionMaxBytes = batchesInAReply*backlogBatchBytes + backlogBatchBytes/2
	for range warmUpFetches {
		_, asked.FetchOffset = c.decode(fetched(c.ask(req)))
	}
	c.metadata() // is answered only after the reading
	return req
}

func TestAConsumerThatIsBehindGetsWhatWasReadAhead(t *testing.T) {
	r, tries := start(t), 0
	eventually(t, "a fetch soon enough after the last", func() bool {
		tries++
		topic := fmt.Sprint("t", tries)
		r.create(topic)
		r.fillBacklog(topic, "a", 12)
		next := r.catchUp(fetchRequest(topic, 0))
		stored := files(t, r.config, "topics/"+topic+".*/0/*/0*")
		equal(t, "the number of files", len(stored), 1)
		must(t, os.Truncate(stored[0], 0))
		got, _ := r.decode(fetched(r.ask(next)))
		return got == "6:a6...... 7:a7...... 8:a8......"
	})
}

func TestWhatWasReadAheadEndsWithItsLeaderEpoch(t *testing.T) {
	c := startCluster(t, 2)
	c.createOn("t", []int32{1, 2})
	r := c.running[1]
	r.fillBacklog("t", "a", 12)
	consumer := dial(t, r.broker.Addr())
	next := consumer.catchUp(fetchRequest("t", 0))
	expectCode(t, "the move, which begins an epoch", r.move("t", 1), nil)
	c.await("t", 1, 1)
	must(t, os.Truncate(files(t, r.config, "topics/t.*/0/*/0*")[0], 0))
	got, _ := r.decode(fetched(consumer.ask(next)))
	equal(t, "the records that only memory held", got, "")
}

func TestReadingAheadChangesNoReply(t *testing.T) {
	type asked = kmsg.FetchRequestTopicPartition
	for name, change := range map[string]func(*rig, *kmsg.FetchRequest, *asked){
		"nothing":             func(*rig, *kmsg.FetchRequest, *asked) {},
		"a seek":              func(_ *rig, _ *kmsg.FetchRequest, a *asked) { a.FetchOffset-- },
		"a lower limit":       func(_ *rig, _ *kmsg.FetchRequest, a *asked) { a.PartitionMaxBytes = 1 },
		"a smaller reply":     func(_ *rig, req *kmsg.FetchRequest, _ *asked) { req.MaxBytes = 1 },
		"another isolation":   func(_ *rig, req *kmsg.FetchRequest, _ *asked) { req.IsolationLevel = 1 - req.IsolationLevel },
		"an unknown epoch":    func(_ *rig, _ *kmsg.FetchRequest, a *asked) { a.CurrentLeaderEpoch = 9 },
		"deleted records":     func(r *rig, _ *kmsg.FetchRequest, a *asked) { r.deleteBefore("t", a.FetchOffset+1) },
		"a later end":         func(r *rig, _ *kmsg.FetchRequest, _ *asked) { r.produce("t", batch("late")) },
		"the partition twice": func(_ *rig, req *kmsg.FetchRequest, _ *asked) { req.Topics = append(req.Topics, req.Topics...) },
		"a new topic of that name": func(r *rig, _ *kmsg.FetchRequest, _ *asked) {
			expectCode(r.t, "deleting", r.tryDelete("t"), nil)
			r.create("t")
			r.fillBacklog("t", "b", 9)
		},
	} {
		for isolation := range int8(2) {
			t.Run(fmt.Sprint(name, " at isolation level ", isolation), func(t *testing.T) {
				t.Parallel()
				r := start(t, fewPartitions...)
				r.create("t")
				r.fillBacklog("t", "a", warmUpFetches*batchesInAReply+1)
				producer := r.newTxnProducer("p")
				producer.write(r.conn, "t", "aborted")
				producer.finish(false)
				r.fillBacklog("t", "a", 2*batchesInAReply)

				consumer, req := dial(t, r.broker.Addr()), fetchRequest("t", 0)
				req.IsolationLevel = isolation
				change(r, consumer.catchUp(req), &req.Topics[0].Partitions[0])
				got, want := consumer.ask(req), dial(t, r.broker.Addr()).ask(req)
				if !bytes.Equal(got.AppendTo(nil), want.AppendTo(nil)) {
					t.Errorf("the reply is\n%.300x\nand on a new connection\n%.300x", got.AppendTo(nil), want.AppendTo(nil))
				}
			})
		}
	}
}

func TestWhatWasReadAheadAndNeverFetchedFreesItsMemory(t *testing.T) {
	const batches = 22 // nearly the most that one reply can hold
	r := start(t)
	r.create("t")
	for range batches {
		r.produce("t", batch(padded("a", 1_000_000)))
	}
	for i := range 48 {
		consumer, req := dial(t, r.broker.Addr()), fetchRequest("t", 0)
		for offset := range int64(warmUpFetches) {
			req.Topics[0].Partitions[0].FetchOffset = offset
			consumer.ask(req)
		}
		switch atEnd := fetchRequest("t", batches); i / 16 { // the last ones are silent
		case 0:
			consumer.ask(atEnd)
		case 1:
			atEnd.MinBytes, atEnd.MaxWaitMillis = 1, int32(2*patience.Milliseconds())
			consumer.send(atEnd)
		}
	}
	all := fetchRequest("t", 0)
	all.Topics[0].Partitions[0].PartitionMaxBytes = 32 << 20
	eventually(t, "a reply that needs all the spare memory", func() bool {
		_, next := r.decode(fetched(r.ask(all)))
		return next == batches
	})
}
