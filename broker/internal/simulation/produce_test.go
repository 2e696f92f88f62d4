package simulation

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/batchtest"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/replication"
)

const noProducer = -1

// payload is a batch as its producer made it.
type payload struct {
	batch    records.Batch
	producer int64
	ordinal  int // among its producer's batches
	acked    bool
	underWay int // the copies in the network
}

func newPayload(producer int64, epoch int16, sequence int32, size int) *payload {
	batch := batchtest.New(0, make([]string, size)...).From(producer, epoch, sequence)
	return &payload{batch: batch.Bytes(), producer: producer}
}

// produce is one attempt to have a payload stored.
type produce struct {
	*payload
	toCommit bool // acks=all
	reply    func(partition.Placement, error)
}

type waiter struct {
	produce
	ticket      replication.Ticket
	leaderEpoch int32
}

func (n *node) produce(l *ledger, p produce) {
	if err := n.admit(l, p); err != nil {
		n.refuse(l, p, err)
	}
}

func (n *node) refuse(l *ledger, p produce, err error) {
	if kerr.IsRetriable(err) {
		n.refusals.Note(l.name, p.batch, n.now.UnixMilli())
	}
	p.reply(partition.Placement{}, err)
}

func (n *node) admit(l *ledger, p produce) error {
	r := l.replicas[n.id]
	switch {
	case r == nil || !r.leads(partition.NoEpoch):
		return kerr.NotLeaderForPartition
	case n.unwritable:
		return kerr.KafkaStorageError
	}
	if err := n.refusals.Check(l.name, r.log, p.batch, n.now.UnixMilli()); err != nil {
		n.count(overtakingsRefused)
		return err
	}
	batch := slices.Clone(p.batch)
	ticket, err := r.role.Admit(batch, p.toCommit)
	if err != nil {
		return err
	}
	if last := r.disk().last(); ticket.Repeat {
		n.count(repeatsRecognised)
	} else {
		r.store(slot{entry: &entry{batch, batch.BaseOffset(), batch.EndOffset(), p.payload, last, last.depth + 1}})
	}
	r.waiters = append(r.waiters, waiter{p, ticket, r.role.Assigned().LeaderEpoch})
	return nil
}

// answerWaiters replies to the produces whose outcome is known.
func (r *replica) answerWaiters() {
	r.waiters = slices.DeleteFunc(r.waiters, func(w waiter) bool {
		done, err := r.role.Outcome(w.ticket, w.toCommit)
		switch {
		case err != nil:
			r.node.refuse(r.ledger, w.produce, err)
		case done:
			if w.toCommit {
				r.noteAck(w)
			}
			w.reply(w.ticket.Placement, nil)
		}
		return done
	})
}
