//go:build linux

package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/e2e/faultrig"
)

// quitterTimeout is that of the transactions that only a timeout ends.
const quitterTimeout = time.Second

// quitAgainAndAgain leaves transactions open under ids that are never used again. So no later marker can
// cover up one that is missing. The last has no records: only its coordinator knows that markers are to come.
func (w *workload) quitAgainAndAgain() {
	for faultrig.Pause(w.producing, quitterTimeout) {
		w.quitAfter(w.producing, func(ctx context.Context, client *kgo.Client, _ string) {
			_, _ = w.write(ctx, client, attempt{end: int64(len(moverOutputs))}) // whatever it has stored must be aborted
		})
	}
	w.quitAfter(w.ctx, addOutputs)
}

func (w *workload) quitAfter(ctx context.Context, work func(ctx context.Context, client *kgo.Client, name string)) {
	name := fmt.Sprint("quitter ", len(w.quitters))
	w.quitters = append(w.quitters, name)
	client, err := w.newTransactor(name, quitterTimeout)
	if err != nil {
		w.t.Error(err)
		return
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 2*sessionTimeout)
	defer cancel()
	work(ctx, client, name)
}

// addOutputs tries to open a transaction, and writes nothing.
func addOutputs(ctx context.Context, client *kgo.Client, name string) {
	id, epoch, err := client.ProducerID(ctx)
	if err != nil {
		return
	}
	topic := kmsg.AddPartitionsToTxnRequestTopic{Topic: movedTopic}
	for _, p := range moverOutputs {
		topic.Partitions = append(topic.Partitions, p.index)
	}
	request := kmsg.AddPartitionsToTxnRequest{TransactionalID: name, ProducerID: id, ProducerEpoch: epoch, Topics: []kmsg.AddPartitionsToTxnRequestTopic{topic}}
	_, _ = request.RequestWith(ctx, client)
}

// fenceQuitters returns nil once no request of a quitter's can open a transaction, however late it comes.
// It needs the quitters to have stopped.
func (w *workload) fenceQuitters(client *kgo.Client) error {
	for ; len(w.quitters) > 0; w.quitters = w.quitters[1:] {
		request := kmsg.NewPtrInitProducerIDRequest()
		request.TransactionalID, request.TransactionTimeoutMillis = &w.quitters[0], int32(quitterTimeout.Milliseconds())
		response, err := request.RequestWith(w.ctx, client)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if err != nil {
			return fmt.Errorf("fence %s: %w", w.quitters[0], err)
		}
	}
	return nil
}
