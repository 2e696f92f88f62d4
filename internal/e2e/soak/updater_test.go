//go:build linux && soak

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/e2e/faultrig"
)

const (
	// lastingKeys are written only at the start, and must come through every pass.
	lastingKeys = 100
	// liveKeys are a window that moves on, so that the topic levels off only if tombstones go too.
	liveKeys        = 500
	updatesPerWrite = 12
	deletesPerWrite = 3
)

// updater writes the compacted topic. Its counts and its table are for reading once it has stopped.
type updater struct {
	addrs               []string
	want                table
	records, tombstones int
}

// run returns nil only if every record was acknowledged.
func (u *updater) run(ctx context.Context, random *rand.Rand) error {
	client, err := faultrig.NewFranz(u.addrs, kgo.DefaultProduceTopic(compactedTopic), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProduceRequestTimeout(sessionTimeout), kgo.StopProducerOnDataLossDetected(), kgo.UnknownTopicRetries(-1))
	if err != nil {
		return err
	}
	// What is under way when ctx ends must still be sent, and only closing the client gives that up.
	sending, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	go func() {
		defer client.Close()
		select {
		case <-ctx.Done():
			faultrig.Pause(sending, agenttest.Patience)
		case <-sending.Done():
		}
	}()

	var batch []*kgo.Record
	for key := range lastingKeys {
		batch = append(batch, u.set(-1-key))
	}
	for oldest := 0; faultrig.Pause(ctx, writePause); batch = nil {
		for range updatesPerWrite {
			batch = append(batch, u.set(oldest+random.IntN(liveKeys)))
		}
		for range deletesPerWrite {
			batch = append(batch, u.record(oldest, nil))
			oldest, u.tombstones = oldest+1, u.tombstones+1
		}
		if err := client.ProduceSync(sending, batch...).FirstErr(); err != nil {
			return fmt.Errorf("write the compacted topic: %w", err)
		}
	}
	return nil
}

func (u *updater) set(key int) *kgo.Record { return u.record(key, []byte(line("value", u.records))) }

func (u *updater) record(key int, value []byte) *kgo.Record {
	r := &kgo.Record{Key: fmt.Append(nil, key), Value: value}
	u.want.apply(r.Key, r.Value)
	u.records++
	return r
}
