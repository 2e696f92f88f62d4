package transactor

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/peer"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/statetopic"
	"github.com/millrace/millrace/broker/internal/txn"
)

type verifyRequest struct {
	ID            []byte   `json:"transactional_id"` // need not be UTF-8
	ProducerID    int64    `json:"producer_id"`
	ProducerEpoch int16    `json:"producer_epoch"`
	Partitions    []target `json:"partitions"`
}

type verifyReply struct {
	CoordinatorEpoch int32   `json:"coordinator_epoch"`
	Codes            []int16 `json:"codes"`
}

// Verify asks an id's coordinator, wherever that is, whether each partition is part of the producer's open
// transaction. It also returns the epoch of the coordinator that answered.
func (c *Coordinator) Verify(ctx context.Context, id string, p txn.Producer, names []partition.Name) (int32, []error) {
	req := verifyRequest{ID: []byte(id), ProducerID: p.ID, ProducerEpoch: p.Epoch}
	for _, name := range names {
		t := target{Topic: name.Topic, Index: name.Index}
		if r, err := c.Replicas.Get(name.Topic, name.Index); err == nil { // else no write will be stored
			t.TopicID = r.ID.Topic
		}
		req.Partitions = append(req.Partitions, t)
	}
	var reply verifyReply
	coordinator, err := c.coordinatorOf(id)
	if err == nil {
		reply, err = ask(ctx, c.BrokerID, coordinator, c.checkLinks, peer.KindVerify, c.verifyHere, req)
	}
	errs := make([]error, len(names))
	for i := range errs {
		errs[i] = errorAt(reply.Codes, i, err)
	}
	return reply.CoordinatorEpoch, errs
}

func (c *Coordinator) coordinatorOf(id string) (int32, error) {
	current := c.Controller.Image().Topics[c.Name] != nil || c.Controller.CatchUp()
	topic := c.Controller.Image().Topics[c.Name]
	if topic == nil && current {
		return metadata.NoLeader, kerr.InvalidProducerIDMapping
	}
	if topic != nil {
		if leader := topic.Partitions[statetopic.PartitionOf(id, topic)].Leader; leader != metadata.NoLeader {
			return leader, nil
		}
	}
	return metadata.NoLeader, kerr.CoordinatorNotAvailable
}

func (c *Coordinator) verifyHere(_ context.Context, _ peer.Greeting, req verifyRequest) (verifyReply, error) {
	id := string(req.ID)
	s, err := c.shardOf(id)
	if errors.Is(err, kerr.InvalidRequest) {
		err = kerr.InvalidProducerIDMapping // no producer has such an id
	}
	if err != nil {
		return verifyReply{}, err
	}
	codes := s.verify(id, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, req.Partitions)
	if slices.ContainsFunc(codes, func(code int16) bool { return code != 0 }) && !s.isCurrent() {
		return verifyReply{}, kerr.NotCoordinator
	}
	return verifyReply{s.log.LeaderEpoch, codes}, nil
}

// verify also makes sure that the marker, which goes by this broker's metadata, will find the same topic.
func (s *shard) verify(id string, p txn.Producer, targets []target) (codes []int16) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range targets {
		known, _, _ := s.Controller.Image().FindPartition(t.Topic, t.Index)
		codes = append(codes, refusal.Code(cmp.Or(s.table.Verify(id, p, t.name()), t.check(known))))
	}
	return codes
}
