package replica

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/replication"
	"github.com/millrace/millrace/internal/seglog"
)

// MaxBatchBytes is the largest batch that can be stored, whatever a topic allows.
const MaxBatchBytes = seglog.MaxEntryBytes

var errMustRoll = errors.New("the batch needs a new segment")

// Receipt is the place of a batch that is written, and perhaps not yet durable.
type Receipt struct {
	replication.Ticket
	LogStart int64

	replica  *Replica
	toCommit bool
	header   [records.HeaderBytes]byte
}

// Append writes a batch that has passed records.Inspector, and schedules an fsync. It stamps b, and
// does not keep it. A repeated batch gets the receipt of the original. toCommit is acks=all.
// A coordinator names its leader epoch, so that its batch cannot land in a later one.
func (r *Replica) Append(b records.Batch, permit partition.Permit, leaderEpoch int32, toCommit bool, now time.Time) (Receipt, error) {
	noRoom := r.checkRoom()
	receipt, err := r.appending(leaderEpoch, func(holdsFlushLock bool) (Receipt, error) {
		if err := cmp.Or(r.state.CheckPermit(b, permit), r.manager.checkOrder(r.name, r.state, b, now)); err != nil {
			return Receipt{}, err
		}
		ticket, err := r.role.Admit(b, toCommit)
		if err == nil && !ticket.Repeat {
			if err = noRoom; err == nil {
				err = r.write(b, now, holdsFlushLock)
			}
			if err == nil {
				r.received.add(len(b), int(b.Count()))
			}
		}
		return r.receipt(ticket, b, toCommit), err
	})
	if kerr.IsRetriable(err) {
		r.manager.Refused(r.name, b, now)
	}
	return receipt, err
}

// appending calls try as asLeader does, and again with the flush lock too if it must roll.
func (r *Replica) appending(leaderEpoch int32, try func(holdsFlushLock bool) (Receipt, error)) (receipt Receipt, err error) {
	once := func(holdsFlushLock bool) error {
		return r.asLeader(leaderEpoch, func() (err error) {
			receipt, err = try(holdsFlushLock)
			return err
		})
	}
	if err = once(false); errors.Is(err, errMustRoll) {
		r.flushMu.Lock()
		defer r.flushMu.Unlock()
		err = once(true)
	}
	return receipt, err
}

func (r *Replica) receipt(ticket replication.Ticket, b records.Batch, toCommit bool) Receipt {
	return Receipt{ticket, r.state.Earliest(), r, toCommit, [records.HeaderBytes]byte(b)}
}

func (r *Replica) write(b records.Batch, now time.Time, holdsFlushLock bool) error {
	if active, ok := r.log.Active(); !ok || partition.MustRoll(active, len(b), r.Topic(), now.UnixMilli()) {
		if !holdsFlushLock {
			return errMustRoll
		}
		if err := r.roll(); err != nil {
			return err
		}
	}
	if err := r.hold(); err != nil {
		return err
	}
	r.writtenAt, r.rested = now, false
	r.scheduleFlush() // after a failed write too: the flush finds out whether the log is still sound
	if err := r.log.Append(b, now.UnixMilli()); err != nil {
		return r.fail(err)
	}
	return nil
}

// roll needs both locks.
func (r *Replica) roll() error {
	if err := r.flushLocked(never); err != nil {
		return err
	}
	if err := r.log.Roll(); err != nil {
		return r.fail(err)
	}
	return nil
}

// Await returns nil once the batch is committed or, if that was not asked for, durable here.
func (c Receipt) Await(ctx context.Context) (err error) {
	r := c.replica
	decided := r.await(ctx, func() (done bool) {
		switch done, err = r.role.Outcome(c.Ticket, c.toCommit); {
		case done:
		case r.closed:
			done, err = true, errClosed
		case r.suspect || r.log == nil:
			done, err = true, r.failure
		}
		return done
	})
	if !decided {
		return refusal.New(kerr.RequestTimedOut, "the batch is written, but did not become durable on every in-sync replica within the request's timeout")
	}
	if err != nil {
		r.manager.Refused(r.name, c.header[:], time.Now())
	}
	return err
}
