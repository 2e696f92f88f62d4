package replica

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"time"

	"github.com/millrace/millrace/broker/internal/cleaner"
	"github.com/millrace/millrace/broker/internal/storage"
)

const (
	minCleanerBackoff = 10 * time.Millisecond
	// compactRetryGap keeps a log that cannot be compacted from being read through again and again.
	compactRetryGap = time.Minute
)

// errInterrupted ends a pass whose plan no longer holds.
var errInterrupted = errors.New("the topic's settings have changed, or the broker is stopping")

// compactReplicas gives each log that is due one pass in turn, and rests when none is.
func (m *Manager) compactReplicas(ctx context.Context) {
	for restingSince := time.Now(); ; {
		changed := m.Reassigned.Next()
		backoff := time.Duration(min(m.InForce().Cleaner.BackoffMs, math.MaxInt32)) * time.Millisecond
		select {
		case <-ctx.Done():
			return
		case <-changed: // the backoff may be another now
			continue
		case <-time.After(max(backoff, minCleanerBackoff) - time.Since(restingSince)):
		}
		for busy := m.config.Settings.Cleaner.Enabled; busy; {
			busy = false
			m.each(ctx, func(r *Replica) { busy = r.compact(ctx, time.Now()) || busy })
		}
		restingSince = time.Now()
	}
}

// compact reports whether it has made a pass. If none is due, it touches no file.
func (r *Replica) compact(ctx context.Context, now time.Time) bool {
	if !r.Topic().Cleanup.Compact || now.Sub(r.compactFailedAt) < compactRetryGap {
		return false
	}
	r.rollIfOverdue(now)
	log, pass := r.planPass(now)
	if log == nil {
		return false
	}
	pass.Proceed = func() error {
		if ctx.Err() != nil || r.Topic().Cleanup != pass.Topic.Cleanup {
			return errInterrupted
		}
		return r.disk.floor.checkReserve()
	}
	pass.Replace = func(d *storage.Draft) error {
		if err := pass.Proceed(); err != nil {
			return err
		}
		if err := r.replace(log, d); err != nil {
			return err
		}
		if err := log.RemoveDropped(); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return storage.ErrRetired
	}
	result, err := pass.Run()
	if err != nil {
		r.compactionFailed(log, err)
		return false
	}
	r.logger.Info("compacted the log", "below_offset", result.End, "bytes_before", result.BytesBefore, "bytes_after", result.BytesAfter)
	return true
}

// facts fails for a log that is not open, or is about to be cut. The caller holds mu.
func (r *Replica) facts(now time.Time) (cleaner.Facts, bool) {
	if r.log == nil || r.suspect || r.role.MustBeMended() || r.checkLosses() != nil {
		return cleaner.Facts{}, false
	}
	p := r.role.Assigned()
	return cleaner.Facts{
		Segments: r.log.Segments(), Topic: r.Topic(), NowMs: now.UnixMilli(),
		Stable: r.state.Final(), AllInSync: len(p.ISR) >= len(p.Replicas),
	}, true
}

func (r *Replica) rollIfOverdue(now time.Time) {
	r.flushMu.Lock()
	defer r.flushMu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	if facts, ok := r.facts(now); ok && facts.MustRoll() {
		_ = r.roll() // it reports a failure
	}
}

// planPass returns no log unless a pass is due.
func (r *Replica) planPass(now time.Time) (*storage.Log, cleaner.Pass) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if facts, ok := r.facts(now); ok {
		if plan, due := facts.Plan(); due {
			return r.log, cleaner.Pass{
				Plan: plan, Sealed: r.log.Sealed(), State: r.state.Clone(),
				KeysBytes: r.manager.InForce().Cleaner.KeysBytes, Alone: len(r.role.Assigned().Replicas) == 1, Accepted: r.acceptedLosses(),
			}
		}
	}
	return nil, cleaner.Pass{}
}

func (r *Replica) replace(log *storage.Log, d *storage.Draft) error {
	r.flushMu.Lock()
	defer r.flushMu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.log != log || r.suspect || r.role.MustBeMended() {
		return storage.ErrRetired
	}
	err := log.Replace(d)
	if errors.Is(err, storage.ErrMustReopen) {
		r.suspect, r.failure = true, r.fail(err)
		_ = r.flushLocked(never) // closes a log that is suspect
	}
	return err
}

func (r *Replica) compactionFailed(log *storage.Log, err error) {
	if errors.Is(err, errInterrupted) || errors.Is(err, storage.ErrRetired) {
		return // the next round plans anew
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if hole, ok := errors.AsType[cleaner.HoleError](err); ok && r.log == log {
		r.damaged(hole.Hole)
	}
	if !r.role.MustBeMended() && r.checkLosses() == nil { // else no pass is planned until that is done
		r.compactFailedAt = time.Now()
		r.logger.Error("cannot compact the log; it keeps its records, and is tried again in a minute", "error", err)
	}
}
