// Package replica runs this broker's copies of partitions. It gives each partition.State and its
// replication.Role their disk, their clock and their locks.
package replica

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/broadcast"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/replication"
	"github.com/millrace/millrace/broker/internal/settings"
	"github.com/millrace/millrace/broker/internal/storage"
)

// retryGap is the least time between two tries to open a log, or two reports of its failures.
const retryGap = time.Second

var errClosed = refusal.New(kerr.NotLeaderForPartition, "the partition was deleted or moved, or the broker is stopping")

// Replica is this broker's copy of one partition. It is safe for concurrent use.
type Replica struct {
	ID metadata.PartitionID

	name    partition.Name
	manager *Manager
	disk    *disk
	dir     string
	logger  *slog.Logger
	topic   atomic.Pointer[settings.Topic]

	received, sent tally

	// These belong to the manager's chores.
	scrub           scrub
	compactFailedAt time.Time

	flushMu sync.Mutex // the log's flush lock; taken before mu

	mu           sync.Mutex // the log's write lock; guards all below
	role         *replication.Role
	log          *storage.Log // nil until first use, and while it is being replaced
	state        *partition.State
	watchers     map[chan<- struct{}]struct{}
	flushing     bool // a goroutine is flushing
	dirty        bool // that goroutine must flush once more
	suspect      bool // a flush failed, and the log is not yet rolled back
	closed       bool
	held         bool      // the data directory lists the folder
	failure      error     // the latest of the disk
	failedAt     time.Time // when one was last reported
	unreadableAt time.Time // when a read last failed
	writtenAt    time.Time // zero once the log has released what writing takes
	rested       bool      // the end mark is durable
	restedAt     int64     // the high watermark in it
	holeAt       int64     // the end of the last hole that was reported
	toldOfEpoch  bool      // that it leads in one below its log's
	losses       losses
}

// Name returns the partition's.
func (r *Replica) Name() partition.Name { return r.name }

// Topic returns the settings in force. They must not be changed.
func (r *Replica) Topic() *settings.Topic { return r.topic.Load() }

// Watch has a token sent to wake, unless it is full, whenever the high watermark, the replica's role
// or its health changes.
func (r *Replica) Watch(wake chan<- struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.watchers == nil {
		r.watchers = map[chan<- struct{}]struct{}{}
	}
	r.watchers[wake] = struct{}{}
}

// Unwatch undoes Watch.
func (r *Replica) Unwatch(wake chan<- struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.watchers, wake)
}

func (r *Replica) notify() {
	for wake := range r.watchers {
		broadcast.Nudge(wake)
	}
}

// await reports whether holds, which is called with mu held, became true before ctx ended.
func (r *Replica) await(ctx context.Context, holds func() bool) bool {
	check := func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return holds()
	}
	if check() {
		return true
	}
	wake := make(chan struct{}, 1)
	r.Watch(wake)
	defer r.Unwatch(wake)
	for !check() {
		select {
		case <-wake:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (r *Replica) assign(p metadata.Partition, active map[int32]int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.role.Assign(p, active, time.Now())
	r.notify()
}

// ready opens the log if need be. The caller holds mu.
func (r *Replica) ready() error {
	switch {
	case r.closed:
		return errClosed
	case r.log != nil && !r.suspect:
		return nil
	case r.suspect || time.Since(r.failedAt) < retryGap:
		return r.failure
	}
	now := time.Now()
	log, state, err := storage.Open(r.dir, storage.Options{Budget: r.manager.budget, Logger: r.logger}, now.UnixMilli())
	if err != nil {
		return r.fail(err)
	}
	if r.state != nil {
		state.AwaitResends(r.state)
	}
	r.log, r.state, r.restedAt, r.holeAt, r.losses = log, state, state.HighWatermark(), 0, losses{}
	for _, hole := range log.Holes() {
		r.damaged(hole)
	}
	r.role.Opened(state, now)
	return nil
}

// hold follows the making of the log's folder. The caller holds mu.
func (r *Replica) hold() error {
	if !r.held {
		if err := r.manager.config.Disks.Hold(r.ID); err != nil {
			return r.fail(err)
		}
		r.held = true
	}
	return nil
}

// leads opens the log of a replica that answers a client with this leader epoch. The caller holds mu.
func (r *Replica) leads(leaderEpoch int32) error {
	if err := r.role.Leads(leaderEpoch); err != nil || r.log != nil && !r.suspect {
		return cmp.Or(err, r.checkLosses())
	}
	if err := r.ready(); err != nil {
		return err
	}
	return cmp.Or(r.role.Leads(leaderEpoch), r.checkLosses()) // opening may have found damage
}

// damaged has a hole mended from another replica, if there is one. The caller holds mu.
func (r *Replica) damaged(hole storage.Hole) {
	r.role.Damaged(hole.From)
	r.noteLoss(hole)
	broadcast.Nudge(r.manager.requestDue)
	r.notify()
	if hole.To == r.holeAt {
		return
	}
	switch r.holeAt = hole.To; {
	case r.role.MustBeMended():
		r.logger.Warn("this replica lacks records; it leaves the ISR and copies them again", "first_offset", hole.From)
	case r.checkLosses() == nil:
		r.manager.holes.Add(1)
		r.logger.Error("records are lost, and no other replica is in sync; consumers skip their offsets, which are not used again", "first_offset", hole.From)
	}
}

// fail reports an error of the disk, and returns it as one that clients retry. The caller holds mu.
func (r *Replica) fail(err error) error {
	r.manager.storageErrors.Add(1)
	if time.Since(r.failedAt) >= retryGap {
		r.logger.Error("the partition's storage failed", "error", err)
		r.failedAt = time.Now()
	}
	r.failure = refusal.New(kerr.KafkaStorageError, "%v", err)
	return r.failure
}

// close ends the replica. With keep, all that was written is first made durable.
func (r *Replica) close(keep bool) error {
	r.flushMu.Lock()
	defer r.flushMu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	var err error
	if keep && r.log != nil && !r.closed {
		err = r.flushLocked(1)
	}
	r.closed = true
	r.notify()
	if r.log != nil {
		err = errors.Join(err, r.log.Close())
		r.log = nil
	}
	return err
}
