package replica

import (
	"errors"
	"time"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/replication"
	"github.com/millrace/millrace/broker/internal/storage"
)

// Permit begins the check of a producer's transactional write, which Append ends.
func (r *Replica) Permit(producerID int64, epoch int16) (permit partition.Permit, err error) {
	err = r.asLeader(partition.NoEpoch, func() (err error) {
		permit, err = r.state.Permit(producerID, epoch)
		return err
	})
	return permit, err
}

// AppendMarker ends a transaction once the receipt's Await has returned nil. It takes the disk's last
// bytes if it must, since consumers and retention wait for it.
//
// serial rises with each decision of one coordinator epoch, or is 0. A marker that is sent again with the
// same serial and leader epoch is not stored again, so that a late copy cannot end the next transaction.
func (r *Replica) AppendMarker(m records.Marker, serial int64, leaderEpoch int32, now time.Time) (Receipt, error) {
	return r.appending(leaderEpoch, func(holdsFlushLock bool) (Receipt, error) {
		return r.appendMarker(m, serial, now, holdsFlushLock)
	})
}

// Abort is AppendMarker for an operator, who may only end a transaction that is open.
func (r *Replica) Abort(producerID int64, epoch int16, now time.Time) (Receipt, error) {
	return r.appending(partition.NoEpoch, func(holdsFlushLock bool) (Receipt, error) {
		m, err := r.state.AbortOf(producerID, epoch)
		if err != nil {
			return Receipt{}, err
		}
		receipt, err := r.appendMarker(m, 0, now, holdsFlushLock)
		if err == nil {
			r.logger.Warn("a client has aborted a transaction in the place of its coordinator", "producer_id", producerID, "offset", receipt.BaseOffset)
		}
		return receipt, err
	})
}

func (r *Replica) appendMarker(m records.Marker, serial int64, now time.Time, holdsFlushLock bool) (_ Receipt, err error) {
	b := m.Batch(now.UnixMilli())
	var ticket replication.Ticket
	if place, repeat := r.state.Repeats(m, serial); repeat {
		ticket = r.role.Repeat(place)
	} else if ticket, err = r.role.Admit(b, true); err == nil {
		if err = r.write(b, now, holdsFlushLock); err == nil {
			r.state.Decided(m.ProducerID, serial)
		}
	}
	return r.receipt(ticket, b, true), err
}

// Producers describes those that a leader remembers.
func (r *Replica) Producers() (all []partition.Producer, err error) {
	err = r.asLeader(partition.NoEpoch, func() error {
		all = r.state.Producers()
		return nil
	})
	return all, err
}

// ReadCommitted is Read up to the stable offset. The batches are of no use without the Aborts.
func (r *Replica) ReadCommitted(offset int64, leaderEpoch int32, visit func(records.Batch) bool) (Bounds, Aborts, error) {
	var aborts Aborts
	bounds, err := r.readRecords(offset, leaderEpoch, func(s *partition.State, next int64) (int64, error) {
		// The batches come from one view, and end with a hole, in which an abort marker may have been.
		if next > offset {
			return next, s.CheckConsume(next)
		}
		aborts = Aborts{r, r.log.View(s.Stable()), offset}
		return s.Stable(), s.CheckConsume(next)
	}, visit)
	return bounds, aborts, err
}

// Aborts finds the aborted transactions for one read.
type Aborts struct {
	replica *Replica
	view    storage.View
	from    int64
}

// UpTo returns those that overlap the batches that were read, up to end. After an error the batches
// must not be used. storage.ErrRetired only means that they must be read again.
func (a Aborts) UpTo(end int64) ([]partition.Abort, error) {
	found, err := a.view.Aborts(a.from, end)
	if err != nil && !errors.Is(err, storage.ErrRetired) {
		err = a.replica.readFailed(err)
	}
	return found, err
}

// replayIfDamaged has the log opened anew, if that rebuilds a list of aborted transactions.
func (r *Replica) replayIfDamaged() {
	due := func() bool { return r.log != nil && !r.suspect && r.log.MustReplay() }
	r.mu.Lock()
	worthLocking := due()
	r.mu.Unlock()
	if !worthLocking {
		return
	}
	r.flushMu.Lock()
	defer r.flushMu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !due() || r.flushLocked(never) != nil {
		return
	}
	r.logger.Warn("a list of aborted transactions is missing or damaged; rebuilding it from the batches")
	if err := r.log.CloseToReplay(); err != nil {
		_ = r.fail(err)
	}
	r.log = nil
}
