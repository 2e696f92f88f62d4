package replica

import (
	"errors"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/storage"
)

// The timestamps that have a meaning of their own in ListOffsets.
const (
	Latest       = -1
	Earliest     = -2
	MaxTimestamp = -3
)

// Found is the answer of Lookup. Each field is -1 where there is none.
type Found struct {
	Offset      int64
	Timestamp   int64
	LeaderEpoch int32
}

var notFound = Found{-1, records.NoTimestamp, partition.NoEpoch}

// Lookup returns the first record at or after a timestamp, or what Latest, Earliest or
// MaxTimestamp stands for.
func (r *Replica) Lookup(timestamp int64, leaderEpoch int32) (Found, error) {
	return r.lookUp(timestamp, leaderEpoch, (*partition.State).HighWatermark)
}

// LookupCommitted is Lookup in a log that ends at the stable offset.
func (r *Replica) LookupCommitted(timestamp int64, leaderEpoch int32) (Found, error) {
	return r.lookUp(timestamp, leaderEpoch, (*partition.State).Stable)
}

func (r *Replica) lookUp(timestamp int64, leaderEpoch int32, end func(*partition.State) int64) (Found, error) {
	for {
		found, from := notFound, int64(0)
		var view storage.View
		var unsettled error
		err := r.asLeader(leaderEpoch, func() error {
			unsettled, from = r.role.CheckLatest(), r.state.Earliest()
			switch view = r.log.View(end(r.state)); timestamp {
			case Latest:
				found.Offset, found.LeaderEpoch = end(r.state), r.role.Assigned().LeaderEpoch
				return unsettled
			case Earliest:
				found.Offset, found.LeaderEpoch, unsettled = from, r.role.EpochAt(from), nil
			}
			return nil
		})
		if err != nil || timestamp < 0 && timestamp != MaxTimestamp {
			return found, err
		}
		switch found, err = r.search(view, from, timestamp); {
		case err == nil && found == notFound:
			return found, unsettled
		case !errors.Is(err, storage.ErrRetired):
			return found, r.readFailed(err)
		}
	}
}

func (r *Replica) search(view storage.View, from, target int64) (found Found, err error) {
	if found = notFound; target == MaxTimestamp {
		if target, err = r.maxTimestamp(view, from); err != nil || target < 0 {
			return found, err
		}
	}
	var inspectErr error
	err = view.ReadSince(from, target, func(b records.Batch) bool {
		found.Offset, found.Timestamp, inspectErr = r.manager.config.Inspector.FirstAtOrAfter(b, from, target)
		if found.Offset >= 0 {
			found.LeaderEpoch = b.LeaderEpoch()
		}
		return found.Offset < 0 && inspectErr == nil
	})
	return found, errors.Join(err, inspectErr)
}

func (r *Replica) maxTimestamp(view storage.View, from int64) (int64, error) {
	var inspectErr error
	latest, err := view.MaxTimestamp(from, func(b records.Batch) int64 {
		latest, err := r.manager.config.Inspector.LatestFrom(b, from)
		inspectErr = errors.Join(inspectErr, err)
		return latest
	})
	return latest, errors.Join(err, inspectErr)
}

func (r *Replica) readFailed(err error) error {
	if err == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fail(err)
}
