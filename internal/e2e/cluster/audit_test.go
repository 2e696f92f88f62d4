//go:build linux

package cluster

import (
	"fmt"
	"regexp"
)

const finalReader = "the final reader"

var crash = regexp.MustCompile(`.*(panic|fatal error).*`)

// audit ends the clients' work and the brokers, and judges every partition.
func (b *testbed) audit() {
	b.settle()
	b.settleTransactions()
	b.await("a late record of the acks=1 producer to be copied and read", b.unread)
	if err := b.complaint(); err != nil {
		b.t.Error(err)
	}
	for _, m := range b.members {
		b.end(m, m.Stop)
		if line := crash.FindString(m.Log()); line != "" {
			b.t.Errorf("%v logged: %s", m, line)
		}
	}
	for _, p := range b.partitions {
		b.with(p, func(t *trace) { b.judge(p, t) })
	}
	b.judgeTransactions()
}

// settle waits until all that was produced is answered, copied and read.
func (b *testbed) settle() {
	b.stopProducing()
	b.awaitClients("the last acknowledgements", b.unansweredRecords)
	b.await("every replica to be in sync", b.cluster.OutOfSync)
	b.consumeWithFranz(b.ctx, finalReader, b.partitions...)
	b.await("the final logs to be copied and read", b.unread)
	for _, consumer := range consumers {
		b.awaitClients("the consumers to reach the end", func() error { return b.behind(consumer) })
	}
}

func (b *testbed) judge(p partition, t *trace) {
	t.log = t.reads[finalReader]
	delete(t.reads, finalReader)
	for _, m := range b.members {
		var err error
		t.replicas[m.ID], err = replica{m.DataDir, p}.read()
		must(b.t, err)
	}
	if found := check(t); len(found) > 0 {
		b.t.Errorf("%v: %v", p, found)
	}
	b.t.Logf("%v: checked %d records in %d batches, %d answers for latest and %d for committed offsets, up to leader epoch %d",
		p, len(t.log), len(t.replicas[1]), len(t.latests), len(t.resumptions), t.latests[len(t.latests)-1].epoch)
}

func (b *testbed) unansweredRecords() error {
	for _, p := range b.partitions {
		for _, producer := range idempotentProducers {
			if count := b.unanswered(p, producer); count > 0 {
				return fmt.Errorf("%s waits for %d on %v", producer, count, p)
			}
		}
	}
	return nil
}

// behind returns nil if a consumer has got at least as far as the final reader.
func (b *testbed) behind(consumer string) error {
	for _, p := range b.partitions {
		if at, end := b.position(consumer, p), b.position(finalReader, p); at < end {
			return fmt.Errorf("%s has read %v up to %d of %d", consumer, p, at, end)
		}
	}
	return nil
}

// unread returns nil if every replica ends where the final reader has got to.
func (b *testbed) unread() error {
	for _, p := range b.partitions {
		read := b.position(finalReader, p)
		for _, m := range b.members {
			if end := b.storedEnd(m, p); end != read {
				return fmt.Errorf("%s has read %v up to %d, and it ends at %d on %v", finalReader, p, read, end, m)
			}
		}
	}
	return nil
}

// storedEnd returns the offset after a replica's last batch, or -1 if that can't be told.
func (b *testbed) storedEnd(m *member, p partition) int64 {
	batches, err := replica{m.DataDir, p}.read()
	if err != nil || len(batches) == 0 {
		return -1
	}
	return batches[len(batches)-1].end()
}
