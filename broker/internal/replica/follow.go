package replica

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/replication"
)

// Following returns the leader that this replica copies, or metadata.NoLeader, and its epoch.
func (r *Replica) Following() (leader, leaderEpoch int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.role.Following(), r.role.Assigned().LeaderEpoch
}

// Position waits until the log is durable, and returns what to tell leader, if anything.
func (r *Replica) Position(ctx context.Context, leader int32) (at replication.Position, ok bool) {
	mend := false
	r.await(ctx, func() bool {
		if r.role.Following() != leader || r.ready() != nil {
			return true
		}
		at, ok = r.role.Position()
		mend = r.role.Mend() != nil
		return r.state.SyncedEnd() == r.state.End()
	})
	if mend && r.mend() {
		return r.Position(ctx, leader)
	}
	return at, ok
}

// mend reports whether it has cut damage off the log.
func (r *Replica) mend() bool {
	r.flushMu.Lock()
	defer r.flushMu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	cut := r.role.Mend()
	if cut == nil || r.ready() != nil || r.cut(*cut, "it is damaged from there on") != nil {
		return false
	}
	r.role.Mended()
	return true
}

// Follow does what the leader has answered to a position, and schedules an fsync. It does not keep
// the batches. A failure of the disk is logged, and Position then has nothing for a while.
func (r *Replica) Follow(asked replication.Position, answer replication.Answer, batches []records.Batch) {
	r.flushMu.Lock()
	defer r.flushMu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ready() != nil {
		return
	}
	if len(batches) > 0 && !r.hasRoomToFollow() {
		r.role.SetUnwritable(true) // it stops fetching
		return
	}
	switch mayAppend, cut := r.role.Follow(asked, answer); {
	case mayAppend:
		r.copyBatches(batches)
		r.followPurge(batches)
		r.followDeletion(answer.Deleted)
	case cut != nil && answer.Kind == replication.Diverged:
		if committed := r.state.HighWatermark(); cut.Offset < committed {
			r.logger.Error("committed records are cut, because a leader that lacks them was elected", "first_offset", cut.Offset, "last_offset", committed-1)
		}
		_ = r.cut(*cut, "the leader's log takes another course")
	case cut != nil:
		_ = r.cut(*cut, "it cannot be continued from the leader's log, which begins there")
	}
}

func (r *Replica) copyBatches(batches []records.Batch) {
	now := time.Now()
	for _, b := range batches {
		if b.BaseOffset() != r.state.End() {
			_ = r.fail(fmt.Errorf("the leader sent offset %d where %d is next", b.BaseOffset(), r.state.End()))
			return
		}
		if r.write(b, now, true) != nil {
			return
		}
	}
}

// followPurge takes any gap in a compacted log for a tombstone or a marker, since nothing says what it was.
func (r *Replica) followPurge(batches []records.Batch) {
	if r.log == nil || r.suspect || !r.Topic().Cleanup.Compact {
		return
	}
	for _, b := range slices.Backward(batches) {
		if b.HasGaps() && b.EndOffset() <= r.state.End() {
			if err := r.log.PurgeBefore(b.EndOffset()); err != nil {
				_ = r.fail(err)
			}
			return
		}
	}
}

// cut leaves the log closed, so that the state is built anew. It needs both locks.
func (r *Replica) cut(c replication.Cut, reason string) error {
	// What would stay of a compacted log may lack values that the lost part replaced, or have some whose
	// tombstones the leader no longer has.
	if !c.Empty && r.Topic().Cleanup.Compact && c.Offset < r.state.HighWatermark() {
		c = replication.Cut{Empty: true, LastEpoch: partition.NoEpoch}
	}
	r.logger.Info("cutting the log back", "offset", c.Offset, "end", r.state.End(), "reason", reason)
	err := r.flushLocked(never)
	if err != nil {
		return err
	}
	if c.Empty {
		err, r.state = r.log.Reset(c.Offset, c.LastEpoch), nil
	} else {
		err = r.log.Truncate(c.Offset)
	}
	if r.log = nil; err != nil {
		return r.fail(err)
	}
	if c.Offset == 0 {
		return nil
	}
	return r.hold()
}
