package replica

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/internal/seglog"
)

// MaxBatchBytes is the largest batch that can be stored, whatever a topic allows.
const MaxBatchBytes = seglog.MaxEntryBytes

var errMustRoll = errors.New("the batch needs a new segment")

// Receipt is the place of a batch that is written, and perhaps not yet durable.
type Receipt struct {
	partition.Placement
	LogStart int64

	replica *Replica
	state   *partition.State // replaced when the log is cut back, which voids the receipt
}

// Append writes a batch that has passed records.Inspector, and schedules an fsync. It stamps b, and
// does not keep it. A repeated batch gets the receipt of the original.
func (r *Replica) Append(b records.Batch, now time.Time) (Receipt, error) {
	noRoom := r.manager.floor.check()
	receipt, err := r.append(b, now, noRoom, false)
	if errors.Is(err, errMustRoll) {
		r.flushMu.Lock()
		defer r.flushMu.Unlock()
		return r.append(b, now, noRoom, true)
	}
	return receipt, err
}

func (r *Replica) append(b records.Batch, now time.Time, noRoom error, holdsFlushLock bool) (Receipt, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.ready(); err != nil {
		if r.state != nil && errors.Is(err, kerr.KafkaStorageError) {
			r.state.Deferred(b, now.UnixMilli())
		}
		return Receipt{}, err
	}
	place, repeat, err := r.state.Admit(b)
	if err != nil {
		return Receipt{}, err
	}
	receipt := Receipt{place, r.log.Start(), r, r.state}
	if repeat {
		return receipt, nil
	}
	if err = noRoom; err == nil {
		err = r.write(b, now, holdsFlushLock)
	}
	if errors.Is(err, kerr.KafkaStorageError) {
		r.state.Deferred(b, now.UnixMilli())
	}
	return receipt, err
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

// Await returns nil once the high watermark covers the batch.
func (c Receipt) Await(deadline time.Time) error {
	if done, err := c.outcome(); done {
		return err
	}
	wake := make(chan struct{}, 1)
	c.replica.Watch(wake)
	defer c.replica.Unwatch(wake)
	timeout := time.NewTimer(time.Until(deadline))
	defer timeout.Stop()
	for {
		if done, err := c.outcome(); done {
			return err
		}
		select {
		case <-wake:
		case <-timeout.C:
			return refusal.New(kerr.RequestTimedOut, "the batch is written, but its fsync did not end within the request's timeout")
		}
	}
}

func (c Receipt) outcome() (done bool, err error) {
	r := c.replica
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case c.state.HighWatermark() >= c.EndOffset:
		return true, nil
	case r.closed:
		return true, errClosed
	case r.suspect || r.log == nil || r.state != c.state:
		return true, r.failure
	}
	return false, nil
}
