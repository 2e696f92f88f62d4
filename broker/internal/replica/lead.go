package replica

import (
	"time"

	"github.com/millrace/millrace/broker/internal/broadcast"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/replication"
)

// distrustFor is how long a replica counts as unwritable after its disk has failed.
const distrustFor = 5 * time.Second

// Serve answers a follower as replication.Role.Serve does. behind says that ReadDurable has batches
// for it.
func (r *Replica) Serve(from metadata.Session, at replication.Position, now time.Time) (answer replication.Answer, behind, ok bool) {
	_ = r.asLeader(at.LeaderEpoch, func() error { // a refusal is silence: one of the two will soon know better
		defer r.notifyIfCommitted(r.state.HighWatermark())
		proposing, deleting := r.role.HasProposal(), !r.role.DeletedEverywhere(r.state.Deleted())
		if answer, ok = r.role.Serve(from, at, now); ok && deleting {
			r.notify()
		}
		behind = ok && answer.Kind == replication.Copy && at.End < r.state.SyncedEnd() && now.Sub(r.unreadableAt) >= retryGap
		if r.role.HasProposal() && !proposing {
			broadcast.Nudge(r.manager.requestDue)
		}
		return nil
	})
	return answer, behind, ok
}

func (r *Replica) notifyIfCommitted(before int64) {
	if r.state.HighWatermark() > before {
		r.notify()
	}
}

// request lets time pass for the role, and returns what it wants of the controller.
func (r *Replica) request(now time.Time) (metadata.ISRChange, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.role.SetUnwritable(r.disk.floor.below.Load() && !r.hasRoomToFollow() || r.suspect || now.Sub(r.failedAt) < distrustFor)
	if r.state != nil {
		defer r.notifyIfCommitted(r.state.HighWatermark())
		r.role.Advance(now)
	}
	change, ok := r.role.Request(now)
	change.Partition = r.ID
	return change, ok
}

// checkLeaderEpoch reports what only restored metadata brings about. The caller holds mu, and the log is open.
func (r *Replica) checkLeaderEpoch() {
	p, written := r.role.Assigned(), r.state.EpochAt(r.state.End())
	if p.Leader == r.manager.config.BrokerID && p.LeaderEpoch < written && !r.toldOfEpoch {
		r.toldOfEpoch = true
		r.logger.Error("the metadata is older than the log, so consumers can stall and transactions fail to end; let one broker take over, as docs/recovery.md says",
			"leader_epoch", p.LeaderEpoch, "log_epoch", written)
	}
}

// stepDown gives up leading, without telling the controller.
func (r *Replica) stepDown() {
	r.mu.Lock()
	p := r.role.Assigned()
	r.mu.Unlock()
	p.Leader = metadata.NoLeader
	r.assign(p, nil)
}
