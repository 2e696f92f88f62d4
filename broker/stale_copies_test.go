package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// writeKeyed is write for a compacted topic.
func (p *txnProducer) writeKeyed(leader *conn, topic, pair string) {
	p.t.Helper()
	expectCode(p.t, "adding "+topic, p.add(topic), nil)
	req := produceRequest(topic, keyed(pair).InTransaction(p.id, p.epoch, p.sequences[topic]).Bytes())
	req.TransactionID = &p.name
	expectCode(p.t, "writing "+pair, produced(leader.ask(req)).ErrorCode, nil)
	p.sequences[topic]++
}

// Broker 3 is no replica while a marker and a tombstone go, and is one again before it can drop its copy.
func TestACopyThatLacksDroppedMarkersAndTombstonesIsMadeAnew(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]int32{"from the replica that dropped them": 1, "from a copy of that": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := planCluster(t, 3, append(fewPartitions, quickCleaner)...)
			c.configs[2].Properties["log.cleaner.enable"], c.configs[3].Properties["log.cleaner.enable"] = "false", "false"
			c.start(all...)
			c.createOn("t", []int32{1, 3}, eagerly("delete.retention.ms=0")...)
			first := c.running[1]
			p := first.newTxnProducer("p")
			first.produce("t", keyed("deleted=old"))
			p.writeKeyed(first.conn, "t", "k=aborted")
			c.stop(3)
			expectCode(t, "the move away", first.move("t", 1), nil)
			p.connect(first.conn).finish(false)
			first.produce("t", keyed("deleted"))
			first.produce("t", keyed("kept=new"))
			eventually(t, "only the last batch to be left", func() bool {
				var b kmsg.RecordBatch
				return b.ReadFrom(first.fetch("t", 0).RecordBatches) == nil && b.FirstOffset == 4
			})
			expectCode(t, "the move to the source", first.move("t", source), nil)
			c.await("t", source, source)

			expectCode(t, "the move back", first.move("t", 3), nil)
			c.start(3)
			heir := c.await("t", 3, 3)
			eventually(t, "the high watermark", func() bool { return listed(heir.ask(listOffsetsRequest("t", latest))).Offset == 5 })
			equal(t, "the stable offset", heir.lookUpCommitted(latest), 5)
			heir.awaitCommitted("t", "new")
		})
	}
}
