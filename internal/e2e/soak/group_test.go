//go:build linux && soak

package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/e2e/faultrig"
)

const (
	pollPause = 200 * time.Millisecond
	// A member stays between one and three times shortestStay.
	shortestStay = 10 * time.Second
)

// group reads all lines, and commits after each poll. Its name tells how it rebalances.
type group struct {
	*ledger
	name  string
	addrs []string

	left, vanished atomic.Int64 // members
}

// fillSeat runs one member after another. They leave and vanish in turn.
func (g *group) fillSeat(ctx context.Context, random *rand.Rand) error {
	for vanish := random.IntN(2) == 0; ctx.Err() == nil; vanish = !vanish {
		options, ended := g.options(), &g.left
		if vanish { // a static member closes without a word, so its session must time out
			options, ended = append(options, kgo.InstanceID(fmt.Sprint(random.Uint64()))), &g.vanished
		}
		if err := g.runMember(ctx, options, between(random, shortestStay, 3*shortestStay)); err != nil {
			return fmt.Errorf("group %s: %w", g.name, err)
		}
		if ctx.Err() == nil {
			ended.Add(1)
		}
	}
	return nil
}

// options keep the markers of transactions, so that commits can reach a partition's very end.
func (g *group) options() []kgo.Opt {
	balancer := kgo.CooperativeStickyBalancer()
	if g.name == "eager" {
		balancer = kgo.RangeBalancer()
	}
	return []kgo.Opt{
		kgo.ConsumerGroup(g.name), kgo.ConsumeTopics(lineTopics...), kgo.Balancers(balancer),
		kgo.ConsumeStartOffset(kgo.NewOffset().At(0)), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(pollPause),
		kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(sessionTimeout), kgo.RebalanceTimeout(sessionTimeout), kgo.HeartbeatInterval(sessionTimeout / 10),
	}
}

func (g *group) runMember(ctx context.Context, options []kgo.Opt, stay time.Duration) error {
	client, err := faultrig.NewFranz(g.addrs, options...)
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()
	for until := time.Now().Add(stay); time.Now().Before(until) && faultrig.Pause(ctx, pollPause); {
		if err := g.poll(ctx, client); err != nil {
			return err
		}
	}
	return nil
}

// poll fails if the member's position is gone: retention has passed it, a commit was lost, or a log was cut.
func (g *group) poll(ctx context.Context, client *kgo.Client) error {
	defer client.AllowRebalance()
	brief, cancel := context.WithTimeout(ctx, pollPause)
	defer cancel()
	fetches := client.PollFetches(brief)
	for r := range fetches.RecordsAll() {
		if !r.Attrs.IsControl() {
			g.note(partition{r.Topic, r.Partition}, r.Offset, string(r.Value))
		}
	}
	for _, failed := range fetches.Errors() {
		if _, cut := errors.AsType[*kgo.ErrDataLoss](failed.Err); cut || errors.Is(failed.Err, kerr.OffsetOutOfRange) {
			return fmt.Errorf("read %s-%d: %w", failed.Topic, failed.Partition, failed.Err)
		}
	}
	_ = client.CommitUncommittedOffsets(ctx) // the next one covers for it
	return nil
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}
