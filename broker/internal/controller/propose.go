package controller

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/peer"
	"github.com/millrace/millrace/broker/internal/refusal"
)

const (
	proposeWait     = 10 * time.Second
	spreadWait      = 500 * time.Millisecond
	retryGap        = 50 * time.Millisecond
	producerIDBlock = 1000
)

// errNotController means that a command was not taken, and may be sent elsewhere.
var errNotController = refusal.New(kerr.NotController, "this broker is not the controller")

// committed is what the controller tells a command's proposer. A refused command is committed too.
type committed struct {
	Index          uint64  `json:"index"`
	NextProducerID int64   `json:"next_producer_id"`
	Code           int16   `json:"code,omitempty"`
	Message        *string `json:"message,omitempty"`
}

func (c committed) err() error {
	if c.Code == 0 {
		return nil
	}
	return refusal.New(kerr.TypedErrorForCode(c.Code), "%s", *c.Message)
}

// Propose returns an image that has the command in it, once that is durable on most voters. After
// REQUEST_TIMED_OUT the command may or may not take effect.
func (c *Controller) Propose(ctx context.Context, command metadata.Command) (*metadata.Image, error) {
	_, err := c.propose(ctx, command)
	return c.Image(), err
}

func (c *Controller) propose(ctx context.Context, command metadata.Command) (result committed, err error) {
	ctx, cancel := context.WithTimeout(ctx, proposeWait)
	defer cancel()
	defer context.AfterFunc(c.closing, cancel)()
	for {
		result, err = c.proposeTo(ctx, c.Leader(), command)
		if !errors.Is(err, kerr.NotController) && !errors.Is(err, peer.ErrUnreachable) {
			return result, err
		}
		if !pause(ctx, retryGap, nil) {
			return result, refusal.New(kerr.RequestTimedOut, "the cluster has no controller that this broker reaches; most of its members must be up")
		}
	}
}

// proposeTo needs a ctx with a deadline.
func (c *Controller) proposeTo(ctx context.Context, controller int32, command metadata.Command) (result committed, err error) {
	switch controller {
	case metadata.NoLeader:
		return result, errNotController
	case c.id:
		deadline, _ := ctx.Deadline() // its cancellation is not heeded: after Leave, this broker may still commit
		result, err = c.commitBy(deadline, command)
	default:
		err = c.node.Call(ctx, controller, peer.KindPropose, command, &result)
	}
	if err == nil {
		err = c.awaitIndex(ctx, result.Index)
	}
	switch _, refused := errors.AsType[*kerr.Error](err); {
	case err == nil:
		return result, result.err()
	case refused || errors.Is(err, peer.ErrUnreachable):
		return result, err
	}
	return result, refusal.New(kerr.RequestTimedOut, "the controller did not confirm the change: %v", err)
}

func (c *Controller) commitForPeer(_ context.Context, _ peer.Greeting, command metadata.Command) (committed, error) {
	if command.RegisterBroker != nil {
		defer c.tendMembers() // so that a new broker has its vote before it serves
	}
	return c.commit(command)
}

func (c *Controller) commit(command metadata.Command) (committed, error) {
	return c.commitBy(time.Now().Add(proposeWait), command)
}

func (c *Controller) commitBy(deadline time.Time, command metadata.Command) (result committed, err error) {
	g := c.group.Load()
	if g == nil {
		return result, errNotController
	}
	if command.RemoveBroker != nil {
		if err := c.checkMajorityWithout(g, command.RemoveBroker.ID); err != nil {
			return result, err
		}
	}
	payload, err := json.Marshal(command)
	if err != nil {
		return result, err
	}
	future := g.Apply(wrapCommand(command, payload), max(time.Until(deadline), time.Nanosecond)) // 0 would mean no limit
	switch err := g.waitFor(future, time.Until(deadline)); {
	case errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress):
		return result, errNotController
	case err != nil:
		return result, refusal.New(kerr.RequestTimedOut, "the controller could not commit the change: %v", err)
	}
	if len(g.servers()) > 1 {
		g.Barrier(retryGap) // followers learn of a commit only with the next entry, or when Raft idles
	}
	applied := future.Response().(outcome)
	if applied.image == nil {
		return result, refusal.New(kerr.UnknownServerError, "%v", applied.err)
	}
	result = committed{Index: applied.image.Index, NextProducerID: applied.image.NextProducerID}
	result.Code, result.Message = refusal.Describe(applied.err)
	return result, nil
}

func (c *Controller) awaitIndex(ctx context.Context, index uint64) error {
	return c.awaitImage(ctx, func(image *metadata.Image) bool { return image.Index >= index })
}

func (c *Controller) awaitImage(ctx context.Context, wanted func(*metadata.Image) bool) error {
	for {
		published := c.fsm.published.Next()
		if wanted(c.Image()) {
			return nil
		}
		select {
		case <-published:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Spread waits, briefly, until every active broker knows what this one does, so that a client finds
// its change wherever it asks next.
func (c *Controller) Spread() {
	ctx, cancel := context.WithTimeout(c.closing, spreadWait)
	defer cancel()
	image := c.Image()
	var calls sync.WaitGroup
	for id := range image.ActiveEpochs() {
		if id != c.id {
			calls.Go(func() { _ = c.node.Call(ctx, id, peer.KindAwait, image.Index, new(struct{})) })
		}
	}
	calls.Wait()
}

func (c *Controller) awaitForPeer(ctx context.Context, _ peer.Greeting, index uint64) (struct{}, error) {
	ctx, cancel := context.WithTimeout(ctx, spreadWait)
	defer cancel()
	return struct{}{}, c.awaitIndex(ctx, index)
}

// CatchUp reports whether Image has all that was committed before the call.
func (c *Controller) CatchUp() bool {
	if c.node.IsAlone() {
		return true
	}
	ctx, cancel := context.WithTimeout(c.closing, spreadWait)
	defer cancel()
	index, err := c.currentIndex(ctx, peer.Greeting{}, struct{}{})
	if controller := c.Leader(); err != nil && controller != c.id && controller != metadata.NoLeader {
		err = c.node.Call(ctx, controller, peer.KindIndex, struct{}{}, &index)
	}
	return err == nil && c.awaitIndex(ctx, index) == nil
}

// currentIndex fails unless most voters still take this broker for the controller.
func (c *Controller) currentIndex(context.Context, peer.Greeting, struct{}) (uint64, error) {
	if g := c.group.Load(); c.office.Load() == nil || g.verifyLeader() != nil {
		return 0, errNotController
	}
	return c.Image().Index, nil
}

// NewProducerID returns an id that was never issued before, and never will be again.
func (c *Controller) NewProducerID() (int64, error) {
	// The wait for the lock counts, or callers would queue up while there is no controller.
	ctx, cancel := context.WithTimeout(context.Background(), proposeWait)
	defer cancel()
	ids := &c.producerIDs
	ids.Lock()
	defer ids.Unlock()
	if ids.next == ids.end {
		// The clock keeps ids new where the metadata is restored from a backup. A log would take an id's second
		// owner for its first, and acknowledge its records as repeats without storing them.
		block := metadata.ReserveProducerIDs{Count: producerIDBlock, From: time.Now().UnixMicro()}
		result, err := c.propose(ctx, metadata.Command{ReserveProducerIDs: &block})
		if err != nil {
			return 0, err
		}
		ids.next, ids.end = result.NextProducerID-producerIDBlock, result.NextProducerID
	}
	ids.next++
	return ids.next - 1, nil
}
