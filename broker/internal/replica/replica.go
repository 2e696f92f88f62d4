// Package replica runs this broker's copies of partitions. It gives each partition.State its disk,
// its clock and its locks.
package replica

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/settings"
	"github.com/millrace/millrace/broker/internal/storage"
)

// retryGap is the least time between two tries to open a log, or two reports of its failures.
const retryGap = time.Second

var errClosed = refusal.New(kerr.NotLeaderForPartition, "the topic was deleted, or the broker is stopping")

// Replica is this broker's copy of one partition. It is safe for concurrent use.
type Replica struct {
	manager *Manager
	dir     string
	logger  *slog.Logger
	topic   atomic.Pointer[settings.Topic]

	flushMu sync.Mutex // the log's flush lock; taken before mu

	mu          sync.Mutex // the log's write lock; guards all below
	leaderEpoch int32
	log         *storage.Log // nil until first use, and while it is being replaced
	state       *partition.State
	watchers    map[chan<- struct{}]struct{}
	flushing    bool // a goroutine is flushing
	dirty       bool // that goroutine must flush once more
	suspect     bool // a flush failed, and the log is not yet rolled back
	closed      bool
	failure     error     // the latest of the disk
	failedAt    time.Time // when one was last reported
	writtenAt   time.Time // zero once the log has released what writing takes
	rested      bool      // the end mark is durable
}

// Topic returns the settings in force. They must not be changed.
func (r *Replica) Topic() *settings.Topic { return r.topic.Load() }

// Watch has a token sent to wake, unless it is full, whenever the high watermark or the replica's
// health changes.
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
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}

func (r *Replica) lead(epoch int32, topic *settings.Topic) {
	r.topic.Store(topic)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leaderEpoch = epoch
	if r.state != nil {
		r.state.Lead(epoch)
	}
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
	log, state, err := storage.Open(r.dir, storage.Options{Budget: r.manager.budget, Logger: r.logger}, time.Now().UnixMilli())
	if err != nil {
		return r.fail(err)
	}
	if r.state != nil {
		state.AwaitResends(r.state)
	}
	state.Lead(r.leaderEpoch)
	r.log, r.state = log, state
	return nil
}

// fail reports an error of the disk, and returns it as one that clients retry. The caller holds mu.
func (r *Replica) fail(err error) error {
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
