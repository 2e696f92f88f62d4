package replica

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// Deletion is a deletion of records that is durable on the leader.
type Deletion struct {
	// Earliest is where consumers now begin.
	Earliest int64

	replica *Replica
	offset  int64
}

// DeleteBefore deletes the records below offset, or below the high watermark for Latest.
func (r *Replica) DeleteBefore(offset int64) (d Deletion, err error) {
	err = r.asLeader(partition.NoEpoch, func() (err error) {
		if cleanup := r.Topic().Cleanup; cleanup.Compact && cleanup.NoRetention {
			return refusal.New(kerr.PolicyViolation, `records cannot be deleted from a topic whose cleanup.policy is only "compact"`)
		}
		if offset, err = r.checkDeletion(offset); err != nil {
			return err
		}
		if err := r.log.DeleteBefore(offset); err != nil {
			return r.fail(err)
		}
		d = Deletion{r.state.Earliest(), r, offset}
		r.notify()
		r.manager.News.Fire()
		return nil
	})
	return d, err
}

func (r *Replica) checkDeletion(offset int64) (int64, error) {
	committed := r.state.HighWatermark()
	switch {
	case offset >= 0 && offset <= committed:
		return offset, nil
	case offset >= Latest && r.role.CheckLatest() != nil:
		return 0, refusal.New(kerr.LeaderNotAvailable, "the new leader does not yet know what is committed")
	case offset == Latest:
		return committed, nil
	}
	return 0, refusal.New(kerr.OffsetOutOfRange, "offset %d is not from 0 to the high watermark, %d", offset, committed)
}

// Await returns nil once the deletion is durable on every live replica.
func (d Deletion) Await(ctx context.Context) (err error) {
	r := d.replica
	decided := r.await(ctx, func() bool {
		err = r.leads(partition.NoEpoch)
		return err != nil || r.role.DeletedEverywhere(d.offset)
	})
	if !decided {
		return refusal.New(kerr.RequestTimedOut, "the records are deleted here, but not on every live replica within the request's timeout")
	}
	return err
}

// followDeletion deletes what the leader has, as far as this log reaches. It must be durable before the
// next fetch, which may bring the replica into the ISR. It needs both locks.
func (r *Replica) followDeletion(offset int64) {
	if r.log == nil || r.suspect {
		return
	}
	if offset = min(offset, r.state.End()); offset > r.state.Deleted() && r.flushLocked(never) == nil {
		if err := r.log.DeleteBefore(offset); err != nil {
			_ = r.fail(err)
		}
	}
}
