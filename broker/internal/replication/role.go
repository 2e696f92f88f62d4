// Package replication decides what one replica of a partition does: as the leader, what is committed
// and who is in sync; as a follower, where to cut its log. docs/replication.md gives the reasons.
//
// It touches no disk, network or clock, and takes no lock. Its callers must:
//
//  1. pass Assign nothing from before this start of the broker was registered;
//  2. call Opened whenever the log has been opened or cut, and Advance after each fsync;
//  3. send the controller what Request returns, again and again, without waiting for an answer;
//  4. as a follower, send Position to the leader, whose Serve gives the Answer for Follow.
package replication

import (
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// Role is a replica's part in its partition, during one start of its broker.
type Role struct {
	self   int32
	maxLag time.Duration

	assigned metadata.Partition
	active   map[int32]int64  // the epoch of each active broker
	log      *partition.State // nil until Opened
	lead     *leadership      // nil unless this replica leads

	damage     *damage // nil while the log is sound
	unwritable bool
}

// damage is a hole in the log.
type damage struct {
	offset      int64
	leaderEpoch int32 // the last in which this replica may have claimed to hold that offset
}

// New returns the role of a replica that is not yet assigned anything.
func New(self int32, maxLag time.Duration) *Role {
	return &Role{self: self, maxLag: maxLag, assigned: metadata.Partition{Leader: metadata.NoLeader, LeaderEpoch: partition.NoEpoch}}
}

// Assigned returns the partition as this replica knows it.
func (r *Role) Assigned() metadata.Partition { return r.assigned }

// Assign takes in the partition's metadata, and the epoch of each active broker. Older metadata is
// ignored.
func (r *Role) Assign(p metadata.Partition, active map[int32]int64, now time.Time) {
	if p.Epoch < r.assigned.Epoch {
		return
	}
	newEpoch := p.LeaderEpoch != r.assigned.LeaderEpoch
	r.assigned, r.active = p, active
	switch {
	case p.Leader != r.self:
		r.lead = nil
	case newEpoch:
		r.beginLeading(now)
	case r.lead != nil && r.lead.proposal != nil && r.lead.proposal.Epoch < p.Epoch:
		r.lead.proposal = nil
	}
	r.Advance(now)
}

// Opened takes the state of a log that has been opened, for the first time or anew.
func (r *Role) Opened(log *partition.State, now time.Time) {
	if r.log != nil {
		log.Commit(r.log.HighWatermark())
	}
	if r.log = log; r.lead != nil {
		r.lead.cutBack(log.End())
	}
	r.Advance(now)
}

// Damaged takes note that the log lacks the record at offset. Unless it is the last copy, the
// replica then neither leads nor follows until it has withdrawn and been cut there.
func (r *Role) Damaged(offset int64) {
	if r.damage == nil {
		r.damage = &damage{math.MaxInt64, r.assigned.LeaderEpoch}
	}
	r.damage.offset = min(r.damage.offset, offset)
}

// SetUnwritable says whether the disk refuses writes. If so, the replica leaves the ISR if it can.
func (r *Role) SetUnwritable(unwritable bool) { r.unwritable = unwritable }

// Leads returns nil if this replica answers a client that knows this leader epoch.
func (r *Role) Leads(leaderEpoch int32) error {
	switch current := r.assigned.LeaderEpoch; {
	case leaderEpoch != partition.NoEpoch && leaderEpoch < current:
		return refusal.New(kerr.FencedLeaderEpoch, "leader epoch %d is over; it is now %d", leaderEpoch, current)
	case leaderEpoch > current:
		return refusal.New(kerr.UnknownLeaderEpoch, "leader epoch %d has not begun; it is now %d", leaderEpoch, current)
	case r.lead == nil || r.MustBeMended():
		return errNotLeader
	}
	return nil
}

var errNotLeader = refusal.New(kerr.NotLeaderForPartition, "this broker does not lead the partition")

// MustBeMended reports whether the log has a hole that another replica can fill.
func (r *Role) MustBeMended() bool { return r.damage != nil && !r.assigned.IsLastCopy(r.self) }

// released reports whether the partition no longer counts on what a damaged replica once had.
func (r *Role) released() bool {
	return r.assigned.LeaderEpoch > r.damage.leaderEpoch && !slices.Contains(r.assigned.Eligible(), r.self)
}

// Request returns the change that this replica wants of the controller. The caller names the partition.
func (r *Role) Request(now time.Time) (metadata.ISRChange, bool) {
	switch {
	case r.MustBeMended():
		return metadata.ISRChange{Epoch: r.assigned.Epoch, Withdraw: metadata.Damaged}, !r.released()
	case r.unwritable && r.assigned.CanSpare(r.self):
		return metadata.ISRChange{Epoch: r.assigned.Epoch, Withdraw: metadata.Unwritable}, true
	case r.lead == nil || r.log == nil:
		return metadata.ISRChange{}, false
	}
	if r.dropLaggards(now); r.lead.proposal == nil {
		return metadata.ISRChange{}, false
	}
	return *r.lead.proposal, true
}
