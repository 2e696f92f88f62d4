package replication

import (
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
)

// Position is where a follower's log ends. All of it is durable.
type Position struct {
	LeaderEpoch int32 // of the leader that is asked
	LastEpoch   int32 // of the last record
	End         int64
	Deleted     int64 // as partition.State has it
}

// Kind is what a leader tells a follower to do.
type Kind int8

const (
	// Copy says that the logs agree. Offset is the high watermark.
	Copy Kind = iota
	// Diverged says that the leader's Epoch, its last that the follower may share, ends at Offset.
	Diverged
	// Restart says to copy the leader's log anew. That begins at Offset, after a record of Epoch.
	Restart
)

// Answer is what a leader says to a Position.
type Answer struct {
	Kind   Kind
	Epoch  int32
	Offset int64
	// Deleted comes with Copy. The caller deletes the records below it that it then has.
	Deleted int64
}

// Cut is how a follower must shorten its log, durably, before it calls Opened.
type Cut struct {
	// Offset is where the log is to end. A batch that reaches beyond it goes too.
	Offset int64
	// Empty removes every record. The log then is as partition.NewAt(Offset, LastEpoch) describes.
	Empty     bool
	LastEpoch int32
}

// Following returns the leader that this replica copies, or metadata.NoLeader.
func (r *Role) Following() int32 {
	if r.assigned.Leader == r.self {
		return metadata.NoLeader
	}
	return r.assigned.Leader
}

// Position returns what to tell the leader. There is nothing until the log is open, sound and durable.
func (r *Role) Position() (Position, bool) {
	if r.Following() == metadata.NoLeader || r.log == nil || r.damage != nil || r.unwritable || r.log.SyncedEnd() < r.log.End() {
		return Position{}, false
	}
	return Position{r.assigned.LeaderEpoch, r.log.EpochAt(r.log.End() - 1), r.log.End(), r.log.Deleted()}, true
}

// Follow takes the answer to a position. With mayAppend, the caller appends the batches that came
// with it. An answer to any but the present position is dropped.
func (r *Role) Follow(asked Position, answer Answer) (mayAppend bool, cut *Cut) {
	if now, ok := r.Position(); !ok || now != asked {
		return false, nil
	}
	switch answer.Kind {
	case Diverged:
		// If this log never had that epoch, the next fetch asks about an earlier one.
		_, end := r.log.EpochEnd(answer.Epoch)
		return false, r.cutAt(min(end, answer.Offset))
	case Restart:
		return false, &Cut{answer.Offset, true, answer.Epoch}
	}
	r.log.Commit(answer.Offset)
	return true, nil
}

// Mend returns the cut that removes the log's damage, once there is a leader to copy the rest from,
// and that does not count on this replica. The caller makes the cut, and then calls Mended.
func (r *Role) Mend() *Cut {
	if r.damage == nil || r.log == nil || !r.released() || r.Following() == metadata.NoLeader {
		return nil
	}
	return r.cutAt(r.damage.offset)
}

// Mended takes note that the cut from Mend is made.
func (r *Role) Mended() { r.damage = nil }

func (r *Role) cutAt(offset int64) *Cut {
	if offset < r.log.Start() {
		return &Cut{0, true, partition.NoEpoch}
	}
	return &Cut{Offset: offset}
}
