package replication

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// The methods here are for a replica whose log is open, and for which Leads returns nil.

// Ticket is the place of a produced batch. It holds only in the leader epoch and the log that gave
// it: after a cut, another record may be at that offset.
type Ticket struct {
	partition.Placement
	Repeat bool // the batch is in the log already, and must not be stored

	lead *leadership
	log  *partition.State
}

// Admit stamps a batch for the end of the log. With toCommit, which is acks=all, it refuses one that
// could not be committed now.
func (r *Role) Admit(b records.Batch, toCommit bool) (Ticket, error) {
	if p := r.assigned; toCommit && len(p.ISR) < p.MinISR {
		return Ticket{}, refusal.New(kerr.NotEnoughReplicas, "%d replicas are in sync, and min.insync.replicas is %d", len(p.ISR), p.MinISR)
	}
	place, repeat, err := r.log.Admit(b, r.lead.epoch)
	return Ticket{place, repeat, r.lead, r.log}, err
}

// Repeat returns the ticket of a batch that is in the log.
func (r *Role) Repeat(place partition.Placement) Ticket { return Ticket{place, true, r.lead, r.log} }

// Outcome reports whether a ticket's batch is committed or, without toCommit, durable here. It may be
// called in any role. An error means that the producer must send the batch again.
func (r *Role) Outcome(t Ticket, toCommit bool) (done bool, err error) {
	switch {
	case toCommit && min(t.lead.committed, t.log.HighWatermark()) >= t.EndOffset:
		return true, nil
	case t.lead != r.lead:
		return true, errNotLeader
	case !toCommit && t.log.SyncedEnd() >= t.EndOffset:
		return true, nil
	case t.log != r.log:
		return true, refusal.New(kerr.KafkaStorageError, "the log was cut back to its last good fsync")
	}
	return false, nil
}

// CheckLatest refuses to name the end of the log while it may seem to have shrunk: until the high
// watermark has reached all that the last leader could have committed.
func (r *Role) CheckLatest() error {
	if r.log.HighWatermark() < r.lead.start {
		return refusal.New(kerr.OffsetNotAvailable, "the new leader does not yet know what is committed")
	}
	return nil
}

// DeletedEverywhere reports whether every live replica has durably deleted the records below offset.
func (r *Role) DeletedEverywhere(offset int64) bool {
	for _, id := range r.assigned.Replicas {
		if _, live := r.active[id]; id != r.self && (live || r.mayBeInSync(id)) && r.progressOf(id).deleted < offset {
			return false
		}
	}
	return r.log.Deleted() >= offset
}

// EpochEnd returns the latest leader epoch that is not above the one asked for, and where that ends.
// Both are -1 for an epoch that has not begun.
func (r *Role) EpochEnd(asked int32) (epoch int32, end int64) {
	switch {
	case asked < 0 || asked > r.lead.epoch:
		return partition.NoEpoch, -1
	case asked == r.lead.epoch:
		return asked, r.log.End()
	}
	return r.log.EpochEnd(asked)
}

// EpochAt returns the epoch that offset belongs to, or will.
func (r *Role) EpochAt(offset int64) int32 {
	if offset >= r.lead.start {
		return r.lead.epoch
	}
	return r.log.EpochAt(offset)
}
