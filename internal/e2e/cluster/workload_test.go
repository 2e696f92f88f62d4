//go:build linux

package cluster

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/e2e/faultrig"
)

// The clients' names.
const (
	saramaProducer    = "sarama"
	pipelinedProducer = "pipelined"
	franzProducer     = "franz"
	hastyProducer     = "acks=1"
	saramaConsumer    = "Sarama's consumer"
	franzConsumer     = "franz-go's consumer"
)

var (
	idempotentProducers = []string{saramaProducer, pipelinedProducer, franzProducer}
	producers           = append([]string{hastyProducer}, idempotentProducers...)
	consumers           = []string{saramaConsumer, franzConsumer}
)

const (
	// pace is the time between a producer's records for one partition.
	pace = 40 * time.Millisecond
	// backlog is how many records for one partition a library's producer holds at most.
	backlog = 50
	// clientTimeout is short, so that clients leave a silent broker, and send again what it may store yet.
	clientTimeout = 1500 * time.Millisecond
	retryPause    = faultrig.RetryPause
	fetchWait     = 100 * time.Millisecond
)

// workload is the clients of a cluster. They run until the test ends.
type workload struct {
	*history
	t          *testing.T
	ctx        context.Context
	addrs      []string
	partitions []partition
	clients    sync.WaitGroup
	moving     sync.WaitGroup // the clients that write in transactions
	ledger     *ledger
	quitters   []string // the transactional ids that are not yet fenced

	producing     context.Context // new records are made while it lasts
	stopProducing context.CancelFunc
}

func startWorkload(t *testing.T, addrs []string, partitions []partition) *workload {
	w := &workload{history: newHistory(partitions), ledger: newLedger(), t: t, ctx: t.Context(), addrs: addrs, partitions: partitions}
	w.producing, w.stopProducing = context.WithCancel(w.ctx)
	t.Cleanup(w.clients.Wait)
	w.startSaramaProducer()
	w.startFranzProducer()
	w.startSaramaConsumer()
	w.startFranzConsumer()
	w.startGroups()
	w.startTransactions()
	for _, p := range partitions {
		w.clients.Go(newPipeliner(w, p).run)
		w.clients.Go(func() { w.produceHastily(p) })
	}
	for _, addr := range addrs {
		w.clients.Go(func() { w.watchLatest(addr) })
	}
	return w
}

// feed hands a producer its records.
func (w *workload) feed(producer string, send func(partition, record)) {
	for faultrig.Pause(w.producing, pace) {
		for _, p := range w.partitions {
			if w.unanswered(p, producer) < backlog {
				send(p, w.next(p, producer))
			}
		}
	}
}

// complainUnlessDone passes over the errors of clients that are being closed.
func (w *workload) complainUnlessDone(client string, p partition, err error) {
	if w.ctx.Err() == nil {
		w.complain(client, p, err)
	}
}
