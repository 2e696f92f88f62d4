//go:build linux

package cluster

import (
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// fate is how far an attempt has got towards being committed.
type fate int

const (
	neverCommitted fate = iota
	commitAsked
	commitAcknowledged
)

// attempt is one transaction. It writes a record for each of the input's offsets from first up to end.
type attempt struct {
	input      partition // none for a quitter's
	first, end int64
	fate       fate
	fault      int
}

// moved is a record that a read_committed consumer has got.
type moved struct {
	attempt     int // from 1; 0 if the value makes no sense
	inputOffset int64
	offset      int64
}

// reading is what one consumer has got of one partition.
type reading struct {
	records []moved
	next    int64 // the offset after them, and after the markers that it has seen
}

// books are all that is known of the transactions.
type books struct {
	attempts    []attempt
	reads       map[string]map[partition]reading // by consumer
	resumptions []resumption

	// At the end:
	positions map[partition]int64             // the stable offset in each mover's group; absent while one is pending
	stable    map[partition]int64             // of each output
	replicas  map[partition]map[int32][]batch // of each output, by broker
}

// ledger keeps the books. It is safe for concurrent use.
type ledger struct {
	mu sync.Mutex
	books
	committed map[partition]int // each mover's last attempt that was acknowledged
	failures  map[partition]error
}

func newLedger() *ledger {
	return &ledger{committed: map[partition]int{}, failures: map[partition]error{}, books: books{
		reads:     map[string]map[partition]reading{franzConsumer: {}, finalReader: {}},
		positions: map[partition]int64{}, stable: map[partition]int64{}, replicas: map[partition]map[int32][]batch{},
	}}
}

func (l *ledger) with(use func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	use()
}

// begin returns the attempt's number.
func (l *ledger) begin(a attempt) (number int) {
	l.with(func() {
		l.attempts = append(l.attempts, a)
		number = len(l.attempts)
	})
	return number
}

func (l *ledger) noteFate(number int, f fate) {
	l.with(func() {
		a := &l.attempts[number-1]
		if a.fate = f; f == commitAcknowledged {
			l.committed[a.input] = number
		}
	})
}

func (l *ledger) noteFailure(input partition, err error) { l.with(func() { l.failures[input] = err }) }

func (l *ledger) noteResumption(r resumption) {
	l.with(func() { l.resumptions = append(l.resumptions, r) })
}

func (l *ledger) noteRead(consumer string, r *kgo.Record) {
	m, p := moved{offset: r.Offset}, partition{r.Topic, r.Partition}
	if _, err := fmt.Sscan(string(r.Value), &m.attempt, &m.inputOffset); err != nil {
		m.attempt = 0
	}
	l.with(func() {
		read := l.reads[consumer][p]
		if read.next = r.Offset + 1; !r.Attrs.IsControl() {
			read.records = append(read.records, m)
		}
		l.reads[consumer][p] = read
	})
}

// position returns the offset that a consumer reads next.
func (l *ledger) position(consumer string, p partition) (offset int64) {
	l.with(func() { offset = l.reads[consumer][p].next })
	return offset
}

// acknowledged returns the offset up to which a mover knows its input to be moved.
func (l *ledger) acknowledged(input partition) (end int64) {
	l.with(func() {
		if number := l.committed[input]; number > 0 {
			end = l.attempts[number-1].end
		}
	})
	return end
}

// progress returns the condition that each mover has committed a transaction that began after this call.
func (l *ledger) progress() func() error {
	var begun int
	l.with(func() { begun = len(l.attempts) })
	return func() (err error) {
		l.with(func() {
			for _, input := range moverInputs {
				if l.committed[input] <= begun {
					err = errors.Join(err, fmt.Errorf("the mover of %v commits nothing; its last error: %w", input, l.failures[input]))
				}
			}
		})
		return err
	}
}
