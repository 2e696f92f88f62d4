package replica

import (
	"context"
	"time"

	"github.com/millrace/millrace/broker/internal/storage"
)

// enforceRetention removes the segments and forgets the producers that have expired.
func (r *Replica) enforceRetention(now time.Time) {
	for {
		log, err := r.dropOne(now.UnixMilli())
		if log != nil && err == nil {
			err = log.RemoveDropped()
		}
		if err != nil {
			r.logger.Error("retention failed", "error", err)
		}
		if log == nil || err != nil {
			return
		}
	}
}

// dropOne drops the oldest segment if it has expired, and then returns the log. Going one at a time
// keeps appends moving, and frees space before the last segment needs some to roll.
func (r *Replica) dropOne(nowMs int64) (*storage.Log, error) {
	r.flushMu.Lock()
	defer r.flushMu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ready() != nil || r.role.MustBeMended() {
		return nil, nil // closed, reported, or about to be cut
	}
	r.state.ExpireProducers(nowMs - r.manager.InForce().ProducerExpirationMs)
	segments := r.log.Segments()
	if r.state.Expired(segments, r.Topic(), nowMs) == 0 {
		return nil, nil
	}
	if len(segments) == 1 {
		if err := r.roll(); err != nil {
			return nil, err
		}
	}
	if err := r.log.DropOldest(); err != nil {
		return nil, err
	}
	r.logger.Info("retention removed a segment", "first_offset", segments[0].BaseOffset, "last_offset", segments[0].EndOffset-1, "bytes", segments[0].Bytes)
	return r.log, nil
}

// tend opens the log, so that damage is reported before a client comes, and repairs its indexes.
func (r *Replica) tend(ctx context.Context) {
	r.replayIfDamaged()
	defer r.reviewLosses()
	var view storage.View
	r.mu.Lock()
	if r.log != nil || r.failure == nil && r.ready() == nil {
		view = r.log.View(r.state.HighWatermark())
		r.checkLeaderEpoch()
	}
	r.mu.Unlock()
	if err := view.RepairIndexes(ctx); err != nil && ctx.Err() == nil {
		r.logger.Warn("cannot rebuild an index; reads scan further meanwhile", "error", err)
	}
}
