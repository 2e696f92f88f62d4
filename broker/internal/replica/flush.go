package replica

import (
	"math"
	"time"

	"github.com/millrace/millrace/broker/internal/storage"
)

// How much may be appended before a checkpoint, which is what a start after a crash must scan.
const (
	busyCheckpointBytes = 32 << 20
	idleCheckpointBytes = 256 << 10
	never               = math.MaxInt64
)

// How long writing must pause before the end mark is made durable, and before the log's memory and
// descriptors are released. The second ends a file, so it must not happen after every line.
const (
	restAfter    = 500 * time.Millisecond
	releaseAfter = 5 * time.Minute
)

// flushGap is the least time between the starts of two fsyncs that follow each other without a pause. A fast disk
// would otherwise take thousands a second, and one that is metered in operations then stalls them all.
const flushGap = time.Millisecond

// scheduleFlush sees that an fsync begins after this call. The caller holds mu.
func (r *Replica) scheduleFlush() {
	r.dirty = true
	if !r.flushing {
		r.flushing = true
		r.manager.flushers.Go(r.flushWhileDirty)
	}
}

// flushWhileDirty is the group commit: each fsync covers all that arrived during the one before.
func (r *Replica) flushWhileDirty() {
	var due time.Time
	for again := true; again; {
		time.Sleep(time.Until(due))
		due = time.Now().Add(flushGap)
		r.manager.fsyncSlots <- struct{}{}
		r.flushMu.Lock()
		r.flush(busyCheckpointBytes)
		r.flushMu.Unlock()
		<-r.manager.fsyncSlots

		r.mu.Lock()
		again = r.dirty
		r.flushing = again
		r.mu.Unlock()
	}
}

// flush lets appends go on meanwhile. The caller holds flushMu.
func (r *Replica) flush(checkpointBytes int64) (f storage.Flush, ok bool) {
	r.mu.Lock()
	r.dirty = false
	if r.log == nil {
		r.mu.Unlock()
		return f, false
	}
	f = r.log.BeginFlush(checkpointBytes)
	r.mu.Unlock()

	err := f.Sync()

	r.mu.Lock()
	err = r.conclude(f, err)
	r.mu.Unlock()
	if err == nil {
		f.Checkpoint()
	}
	return f, err == nil
}

// flushLocked is flush for a caller that holds both locks.
func (r *Replica) flushLocked(checkpointBytes int64) error {
	f := r.log.BeginFlush(checkpointBytes)
	err := r.conclude(f, f.Sync())
	if err == nil {
		f.Checkpoint()
	}
	return err
}

// conclude acts on the result of an fsync. After a failure the log is cut back to the last good
// one and opened anew, so that the state forgets what was cut. The caller holds both locks.
func (r *Replica) conclude(f storage.Flush, syncErr error) error {
	defer r.notify()
	if syncErr == nil && !r.suspect {
		f.Publish()
		r.role.Advance(time.Now())
		if p := r.role.Assigned(); p.Leader == r.manager.config.BrokerID && len(p.Replicas) > 1 {
			r.manager.News.Fire()
		}
		return nil
	}
	if syncErr != nil {
		r.suspect, r.failure = true, r.fail(syncErr)
	}
	// Until this succeeds the log must stay open: a new one would trust what the page cache holds.
	if err := r.log.Rollback(); err != nil {
		return r.fail(err)
	}
	_ = r.log.Close() // all that is left is fsynced
	r.log, r.suspect = nil, false
	return r.failure
}

// rest does what is put off while the partition is busy, and retries a failed rollback.
func (r *Replica) rest(now time.Time) {
	r.mu.Lock()
	idle := now.Sub(r.writtenAt)
	release := !r.writtenAt.IsZero() && idle >= releaseAfter
	unrested := r.log != nil && (!r.writtenAt.IsZero() && !r.rested || r.restedAt != r.state.HighWatermark())
	due := r.suspect || release || unrested && idle >= restAfter
	if due && r.log != nil {
		r.rested, r.restedAt = true, r.state.HighWatermark()
	}
	if release {
		r.writtenAt = time.Time{}
	}
	r.mu.Unlock()
	if !due {
		return
	}
	r.flushMu.Lock()
	defer r.flushMu.Unlock()
	if f, ok := r.flush(idleCheckpointBytes); ok {
		if err := f.Rest(release); err != nil {
			r.logger.Warn("cannot put the partition's log to rest", "error", err)
		}
	}
}
