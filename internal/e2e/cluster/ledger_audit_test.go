//go:build linux

package cluster

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/e2e/faultrig"
)

// stuckAfter is how long a healthy cluster has to end its transactions: many times their timeouts.
const stuckAfter = time.Minute

// settleTransactions follows settle. What does not come to rest is left for the checker to name.
func (b *testbed) settleTransactions() {
	b.moving.Wait()
	b.readCommitted(finalReader)
	var waits []func() error
	for _, input := range moverInputs {
		waits = append(waits, b.lastSession(mover{b.workload, input, moverName(input)}))
	}
	client, err := faultrig.NewFranz(b.addrs)
	must(b.t, err)
	defer client.Close()
	// The order matters: fencing would do the timeouts' work, and an output is at rest only once no marker is to come.
	ended := func() error { return b.noneOpen(client) }
	waits = append(waits, ended, func() error { return b.fenceQuitters(client) }, ended)
	for _, p := range moverOutputs {
		waits = append(waits, func() error { return b.outputAtRest(client, p) })
	}
	for _, missing := range waits {
		deadline := time.Now().Add(stuckAfter)
		for err := missing(); err != nil; err = missing() {
			if time.Now().After(deadline) {
				b.t.Errorf("the transactions do not come to rest: %v", err)
				return
			}
			time.Sleep(retryPause)
		}
	}
}

// noneOpen returns nil if the coordinators have ended every transaction, markers and all.
func (b *testbed) noneOpen(client *kgo.Client) error {
	request := kmsg.NewPtrListTransactionsRequest()
	request.StateFilters = []string{"Ongoing", "PrepareCommit", "PrepareAbort"}
	response, err := request.RequestWith(b.ctx, client)
	if err != nil {
		return err
	}
	if open := response.TransactionStates; len(open) > 0 {
		return fmt.Errorf("%d transactions are open; that of %s is in the state %s", len(open), open[0].TransactionalID, open[0].TransactionState)
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

// lastSession returns the condition that a mover is fenced, and its position known.
func (b *testbed) lastSession(m mover) func() error {
	return func() error {
		if _, known := b.ledger.positions[m.input]; known {
			return nil
		}
		client, err := m.newTransactor(m.name, quitterTimeout)
		must(b.t, err)
		defer client.Close()
		offset, err := m.resume(b.ctx, client)
		if err == nil {
			b.ledger.positions[m.input] = offset
		}
		return err
	}
}

// outputAtRest returns nil if every replica ends at the stable offset, and the consumers are there too.
func (b *testbed) outputAtRest(client *kgo.Client, p partition) error {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = 1
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: p.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: p.index, CurrentLeaderEpoch: -1, Timestamp: -1}}}}
	response, err := request.RequestWith(b.ctx, client)
	if err != nil {
		return err
	}
	answer := response.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return err
	}
	b.ledger.stable[p] = answer.Offset
	ends := []int64{b.ledger.position(franzConsumer, p), b.ledger.position(finalReader, p)}
	for _, m := range b.members {
		ends = append(ends, b.storedEnd(m, p))
	}
	if slices.ContainsFunc(ends, func(end int64) bool { return end != answer.Offset }) {
		return fmt.Errorf("%v is stable up to %d; two consumers and three replicas are at %v", p, answer.Offset, ends)
	}
	return nil
}

// judgeTransactions needs the brokers to have stopped.
func (b *testbed) judgeTransactions() {
	l := b.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	var unread error
	for _, p := range moverOutputs {
		l.replicas[p] = map[int32][]batch{}
		for _, m := range b.members {
			batches, err := replica{m.DataDir, p}.read()
			l.replicas[p][m.ID], unread = batches, errors.Join(unread, err)
		}
	}
	must(b.t, unread)
	if found := l.check(); len(found) > 0 {
		b.t.Errorf("the transactions: %v", found)
	}
	fates, quitters := map[fate]int{}, 0
	for _, a := range l.attempts {
		if fates[a.fate]++; a.input == (partition{}) {
			quitters++
		}
	}
	b.t.Logf("checked %d transactions: %d committed, %d in doubt, %d aborted or abandoned, %d left to time out; moved up to %v, with %d answers for stable offsets",
		len(l.attempts), fates[commitAcknowledged], fates[commitAsked], fates[neverCommitted]-quitters, quitters, l.positions, len(l.resumptions))
}
