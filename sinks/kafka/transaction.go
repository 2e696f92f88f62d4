package kafka

import (
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sinks/internal/backlog"
)

// A commit costs the brokers several fsyncs, and nothing is sent meanwhile. So under load a transaction
// lasts a while, and only one that has sent all there is ends sooner.
const (
	// transactionAge is for how long a transaction takes more events.
	transactionAge = 500 * time.Millisecond
	// commitSpacing is the least time from one commit to the next.
	commitSpacing = 100 * time.Millisecond
	// lastCall is how long a sink whose sources have stopped waits for another batch, whatever the spacing.
	lastCall = 10 * time.Millisecond
)

// errOutgrown ends a producer between two transactions, so that its idle topics are forgotten.
var errOutgrown = errors.New("the session holds idle topics")

// doubt is an error after which the transaction is done again, in a new session.
type doubt struct{ error }

func (d doubt) Unwrap() error { return d.error }

// transactor is a session and its open transaction.
type transactor struct {
	session     *kafkaclient.Session
	last        bookmark // as Kafka has committed it
	committedAt time.Time
	calling     bool // an errand is using the session
	outgrown    bool
	transaction
}

// transaction is what has been taken since the last commit.
type transaction struct {
	openedAt   time.Time // zero while there is nothing
	takenAt    time.Time // of the last parcel
	closing    bool      // it takes no more
	tag        string
	deliveries []component.Delivery
	position   component.Position // of the last of them
	records    int
	restamped  int // of the records
	enrolled   []*partition
	files      []backlog.File // written for refused topics
	sent       []backlog.File // whose events it holds
}

// add notes a parcel's delivery, which is nil if that comes from a file.
func (t *transaction) add(journal component.Journal, d component.Delivery, now time.Time) {
	if t.takenAt = now; t.openedAt.IsZero() {
		t.openedAt, t.tag = now, rand.Text()
	}
	if d != nil {
		t.deliveries, t.position = append(t.deliveries, d), journal.PositionOf(d)
	}
}

func (p *producer) considerClosing(next *agenda) {
	t := p.txn
	if t.openedAt.IsZero() || t.closing {
		return
	}
	caughtUp := len(p.held) == 0 && !slices.ContainsFunc(p.active, (*topic).mayLoad)
	t.closing = next.ripe(t.openedAt.Add(min(transactionAge, p.TransactionTimeout/4))) ||
		caughtUp && (next.ripe(t.committedAt.Add(commitSpacing)) || p.draining && next.ripe(t.takenAt.Add(lastCall)))
}

func (p *producer) advanceTransaction() error {
	switch t := p.txn; {
	case t.calling:
	case t.openedAt.IsZero() && t.outgrown:
		return errOutgrown
	case t.closing && len(p.held) == 0:
		p.commit()
	default:
		p.enrol()
	}
	return nil
}

// enrol adds the partitions that have records to the transaction, which must know them before they are written to.
func (p *producer) enrol() {
	joining := slices.DeleteFunc(p.busyPartitions(), func(pa *partition) bool { return pa.enrolled })
	if len(joining) == 0 {
		return
	}
	joining = slices.Clone(joining)
	numbers := map[string][]int32{}
	for _, partition := range joining {
		numbers[partition.topic.name] = append(numbers[partition.topic.name], partition.id)
	}
	t := p.txn
	t.calling = true
	p.errand(func() func() error {
		refused, err := t.session.Add(p.ctx, numbers)
		return func() error {
			if t.calling = false; err != nil {
				return doubt{err}
			}
			for name, refusal := range refused {
				topic := p.activate(name)
				p.refuse(topic, topic.sending(), refusal, time.Now())
			}
			if len(refused) == 0 {
				t.enrolled = append(t.enrolled, joining...)
				for _, partition := range joining {
					partition.enrolled = true
				}
			}
			return nil
		}
	})
}

// commit ends a transaction whose records are all stored, waiting on disk or dead letters.
func (p *producer) commit() {
	t := p.txn
	mark := t.last.next(p.env.Journal.ID(), t.position, t.tag)
	files, sent := t.files, t.sent
	t.calling = true
	p.errand(func() func() error {
		sent, err := backlog.MarkSent(sent, mark.Tag)
		if err == nil {
			err = t.session.Commit(p.ctx, p.owner.ID, p.markOf(mark.Index, mark))
		}
		if err == nil {
			files, err = backlog.Resolve(files, mark.Tag)
		}
		if err == nil { // only now, since one of the others may hold what is left of these
			_, err = backlog.Resolve(sent, mark.Tag)
		}
		return func() error {
			if err != nil {
				return doubt{err}
			}
			p.onCommitted(mark, files)
			return nil
		}
	})
}

func (p *producer) onCommitted(mark bookmark, kept []backlog.File) {
	t := p.txn
	p.noteDelivered(t.records, t.restamped)
	p.env.Status.Count("committed_transactions", 1)
	for _, d := range t.deliveries {
		d.Ack()
	}
	for _, partition := range t.enrolled {
		partition.enrolled = false
	}
	for i, file := range kept {
		files := p.topics[file.Topic].files
		files[slices.Index(files, t.files[i])] = file
	}
	t.last, t.committedAt, t.calling, t.transaction = mark, time.Now(), false, transaction{}
}
