package transactor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/peer"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/replica"
	"github.com/millrace/millrace/broker/internal/txn"
	"github.com/millrace/millrace/internal/retry"
)

const (
	// markerWait is how long a leader waits for a marker's replicas before it is asked again.
	markerWait = 2 * time.Second
	// stuckAfter is when a transaction that cannot end is reported.
	stuckAfter = 30 * time.Second
)

// markerRequest asks one broker for a transaction's markers in all the partitions that it leads. The
// reply has an error code for each.
type markerRequest struct {
	ProducerID       int64 `json:"producer_id"`
	ProducerEpoch    int16 `json:"producer_epoch"`
	CoordinatorEpoch int32 `json:"coordinator_epoch"`
	Commit           bool  `json:"commit"`

	// Serial, the topic ids and the leader epochs keep a copy that was delayed from ending the producer's next transaction.
	Serial     int64          `json:"serial"`
	Partitions []markerTarget `json:"partitions"`
}

type markerTarget struct {
	target
	LeaderEpoch int32 `json:"leader_epoch"`
}

// errand is the markers of one transaction on their way.
type errand struct {
	*shard
	request markerRequest

	mu      sync.Mutex
	left    map[partition.Name]bool
	failure error // the latest
}

// finish writes a transaction's markers, for as long as this broker is its coordinator.
func (s *shard) finish(ending txn.Ending, serial int64) {
	e := &errand{shard: s, left: map[partition.Name]bool{}, request: markerRequest{
		ProducerID: ending.Producer.ID, ProducerEpoch: ending.Producer.Epoch, CoordinatorEpoch: s.log.LeaderEpoch, Commit: ending.Commit, Serial: serial,
	}}
	for _, name := range ending.Partitions {
		e.left[name] = true
	}
	began, reported := time.Now(), false
	err := retry.Forever(s.log.Term, func() error {
		if e.sendRound(); len(e.left) == 0 {
			return nil
		}
		if !reported && time.Since(began) > stuckAfter {
			s.log.Logger.Warn("a transaction cannot end until its partitions take their markers", "transactional_id", ending.ID, "partitions", len(e.left), "error", e.failure)
			reported = true
		}
		return e.failure
	})
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.table.Ended(ending, time.Now().UnixMilli())
	s.moveOn(ending.ID)
	s.dispatch()
}

func (e *errand) sendRound() {
	var calls sync.WaitGroup
	for leader, targets := range e.byLeader() {
		calls.Go(func() { e.send(leader, targets) })
	}
	calls.Wait()
}

// byLeader drops the partitions of deleted topics. Metadata that is behind could lack a topic that was made anew.
func (e *errand) byLeader() map[int32][]markerTarget {
	current := sync.OnceValue(e.Controller.CatchUp)
	targets := map[int32][]markerTarget{}
	for name := range e.left {
		id, p, gone := e.Controller.Image().FindPartition(name.Topic, name.Index)
		if gone != nil && !current() {
			e.note(name, gone)
			continue
		} else if gone != nil {
			id, p, gone = e.Controller.Image().FindPartition(name.Topic, name.Index)
		}
		switch {
		case gone != nil:
			e.note(name, nil)
		case p.Leader == metadata.NoLeader:
			e.note(name, kerr.LeaderNotAvailable)
		default:
			targets[p.Leader] = append(targets[p.Leader], markerTarget{target{name.Topic, id.Topic, name.Index}, p.LeaderEpoch})
		}
	}
	return targets
}

func (e *errand) send(leader int32, targets []markerTarget) {
	ctx, cancel := context.WithTimeout(e.log.Term, 2*markerWait)
	defer cancel()
	request := e.request
	request.Partitions = targets
	codes, err := ask(ctx, e.BrokerID, leader, e.markerLinks, peer.KindMarkers, e.writeMarkers, request)
	for i, t := range targets {
		e.note(t.name(), errorAt(codes, i, err))
	}
}

// note takes a later producer epoch for success: the transaction cannot be open under that.
func (e *errand) note(name partition.Name, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil || errors.Is(err, kerr.InvalidProducerEpoch) {
		delete(e.left, name)
	} else {
		e.failure = fmt.Errorf("partition %d of %s: %w", name.Index, name.Topic, err)
	}
}

// writeMarkers appends all before it waits for any.
func (c *Coordinator) writeMarkers(ctx context.Context, _ peer.Greeting, req markerRequest) ([]int16, error) {
	marker := records.Marker{ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch, CoordinatorEpoch: req.CoordinatorEpoch, Commit: req.Commit}
	receipts, codes := make([]replica.Receipt, len(req.Partitions)), make([]int16, len(req.Partitions))
	for i, t := range req.Partitions {
		r, err := c.Replicas.Get(t.Topic, t.Index)
		if err == nil {
			err = t.check(r.ID)
		}
		if err == nil {
			receipts[i], err = r.AppendMarker(marker, req.Serial, t.LeaderEpoch, time.Now())
		}
		codes[i] = refusal.Code(err)
	}
	ctx, cancel := context.WithTimeout(ctx, markerWait)
	defer cancel()
	for i, receipt := range receipts {
		if codes[i] == 0 {
			codes[i] = refusal.Code(receipt.Await(ctx))
		}
	}
	return codes, nil
}
