// Package transactor coordinates the transactional ids whose partitions of __transaction_state this
// broker leads. Package txn makes the decisions; this one gives it a log, a clock and the other brokers.
package transactor

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/peer"
	"github.com/millrace/millrace/broker/internal/settings"
	"github.com/millrace/millrace/broker/internal/statetopic"
	"github.com/millrace/millrace/broker/internal/txn"
)

// Coordinator is safe for concurrent use. Its errors are those of Kafka's transaction APIs.
type Coordinator struct {
	*statetopic.Topic
	settings settings.Transactions
	shards   *statetopic.Shards[*shard]

	// Markers can wait long for a partition's replicas, and must not hold up the checks.
	markerLinks, checkLinks *peer.Pool
}

// Start returns at once.
func Start(host statetopic.Host, node *peer.Node, s settings.Transactions) *Coordinator {
	c := &Coordinator{settings: s, markerLinks: node.NewPool(), checkLinks: node.NewPool(), Topic: &statetopic.Topic{
		Host: host, Name: metadata.TransactionsTopic, Feature: "transactions", Protocol: metadata.TransactionsProtocol,
		Partitions: s.Partitions, Copies: s.Copies, SegmentBytes: s.SegmentBytes,
	}}
	c.shards = statetopic.Follow(c.Topic, c.newShard)
	node.Handle(peer.KindMarkers, peer.JSON(c.writeMarkers))
	node.Handle(peer.KindVerify, peer.JSON(c.verifyHere))
	return c
}

// Close follows the last request. It never fails.
func (c *Coordinator) Close() error {
	c.shards.Close()
	c.markerLinks.Close()
	c.checkLinks.Close()
	return nil
}

func (c *Coordinator) shardOf(id string) (*shard, error) {
	if id == "" || len(id) > math.MaxInt16 { // the stored key has two bytes for its length
		return nil, kerr.InvalidRequest
	}
	return c.shards.Of(id)
}

// Init gives a transactional id to a producer, and fences those that had it.
func (c *Coordinator) Init(ctx context.Context, id string, claim txn.Claim) (granted txn.Producer, err error) {
	if claim.TimeoutMs <= 0 || int64(claim.TimeoutMs) > c.settings.MaxTimeoutMs {
		c.Logger.Warn("refused a producer: its transaction timeout must be from 1 to transaction.max.timeout.ms",
			"transactional_id", fmt.Sprintf("%.300s", id), "timeout_ms", claim.TimeoutMs, "transaction.max.timeout.ms", c.settings.MaxTimeoutMs)
		return txn.Nobody, kerr.InvalidTransactionTimeout
	}
	init := func(t *txn.Table, nowMs int64) (err error) {
		granted, err = t.Init(id, claim, nowMs)
		return err
	}
	if err = c.serve(ctx, id, turnWait, init); errors.Is(err, txn.ErrNeedsProducerID) {
		unused, unreserved := c.Controller.NewProducerID()
		if unreserved != nil {
			c.Logger.Error("cannot reserve producer ids", "error", unreserved)
			return txn.Nobody, kerr.CoordinatorLoadInProgress
		}
		claim.Unused = &unused
		err = c.serve(ctx, id, turnWait, init)
	}
	if errors.Is(err, kerr.PolicyViolation) {
		c.Logger.Warn("refused a new transactional id; a lower transactional.id.expiration.ms makes room", "transactional_id", id, "reason", err)
	}
	if err != nil {
		granted = txn.Nobody
	}
	return granted, err
}

// Add returns once the partitions are part of the producer's transaction, on every in-sync replica.
func (c *Coordinator) Add(ctx context.Context, id string, p txn.Producer, names []partition.Name) error {
	return c.serve(ctx, id, turnWait, func(t *txn.Table, nowMs int64) error { return t.Add(id, p, names, nowMs) })
}

// End returns once the outcome is on every in-sync replica; the markers follow. It does not wait its
// turn, since that might come in the producer's next transaction.
func (c *Coordinator) End(ctx context.Context, id string, p txn.Producer, commit bool) error {
	return c.serve(ctx, id, 0, func(t *txn.Table, nowMs int64) error { return t.End(id, p, commit, nowMs) })
}

// Describe returns what is replicated of an id.
func (c *Coordinator) Describe(id string) (*txn.Status, error) {
	s, err := c.shardOf(id)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if status := s.table.Status(id); status != nil {
		return status, nil
	}
	return nil, kerr.TransactionalIDNotFound
}

// Listed is one transactional id.
type Listed struct {
	ID string
	*txn.Status
}

// List returns this broker's ids that are wanted, in order. It fails while some are still being loaded.
func (c *Coordinator) List(wanted func(Listed) bool) ([]Listed, error) {
	var all []Listed
	err := c.shards.Each(func(s *shard) error {
		all = append(all, slices.DeleteFunc(s.list(), func(l Listed) bool { return !wanted(l) })...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b Listed) int { return strings.Compare(a.ID, b.ID) })
	return all, nil
}
