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

// Bounds are the offsets between which consumers may read.
type Bounds struct {
	Start         int64
	HighWatermark int64
}

// Found is the answer of Lookup. Each field is -1 where there is none.
type Found struct {
	Offset      int64
	Timestamp   int64
	LeaderEpoch int32
}

var notFound = Found{-1, records.NoTimestamp, partition.NoEpoch}

// Read passes batches to visit, from the one that holds offset up to the high watermark, until
// visit returns false. A batch is valid only during the call, which must not block. With a nil
// visit, Read only checks the offset.
func (r *Replica) Read(offset int64, leaderEpoch int32, visit func(records.Batch) bool) (Bounds, error) {
	for {
		var bounds Bounds
		var view storage.View
		var epoch int32
		err := r.asLeader(leaderEpoch, func() error {
			bounds = Bounds{r.log.Start(), r.state.HighWatermark()}
			view, epoch = r.log.View(bounds.HighWatermark), r.state.EpochAt(offset)
			return r.state.CheckFetch(offset, bounds.Start)
		})
		if err != nil || visit == nil || offset >= bounds.HighWatermark {
			return bounds, err
		}
		visited := false
		err = view.Read(offset, func(b records.Batch) bool {
			visited = true
			return visit(b)
		})
		switch {
		case visited: // an error that lasts comes again, first, in the next read
			return bounds, nil
		case err == nil: // damage took the log's last batches; no consumer may wait for them for ever
			visit(records.Filler(offset, bounds.HighWatermark, epoch))
			return bounds, nil
		case !errors.Is(err, storage.ErrRetired):
			return bounds, r.readFailed(err)
		}
	}
}

// Lookup returns the first record at or after a timestamp, or what Latest, Earliest or
// MaxTimestamp stands for.
func (r *Replica) Lookup(timestamp int64, leaderEpoch int32) (Found, error) {
	for {
		found, target := notFound, timestamp
		var view storage.View
		err := r.asLeader(leaderEpoch, func() error {
			switch view = r.log.View(r.state.HighWatermark()); timestamp {
			case Latest:
				found.Offset, found.LeaderEpoch = r.state.HighWatermark(), r.state.LeaderEpoch()
			case Earliest:
				found.Offset, found.LeaderEpoch = r.log.Start(), r.state.EpochAt(r.log.Start())
			case MaxTimestamp:
				target = r.log.MaxTimestamp()
			}
			return nil
		})
		if err != nil || target < 0 {
			return found, err
		}
		if found, err = r.search(view, target); !errors.Is(err, storage.ErrRetired) {
			return found, r.readFailed(err)
		}
	}
}

func (r *Replica) search(view storage.View, target int64) (Found, error) {
	found := notFound
	var inspectErr error
	err := view.ReadSince(target, func(b records.Batch) bool {
		found.Offset, found.Timestamp, inspectErr = r.manager.config.Inspector.FirstAtOrAfter(b, target)
		if found.Offset >= 0 {
			found.LeaderEpoch = b.LeaderEpoch()
		}
		return found.Offset < 0 && inspectErr == nil
	})
	return found, errors.Join(err, inspectErr)
}

// EpochEnd answers as partition.State.EpochEnd does.
func (r *Replica) EpochEnd(asked, leaderEpoch int32) (epoch int32, end int64, err error) {
	epoch, end = partition.NoEpoch, -1
	err = r.asLeader(leaderEpoch, func() error {
		epoch, end = r.state.EpochEnd(asked)
		return nil
	})
	return epoch, end, err
}

// asLeader calls look with the log open and mu held, unless the client's leader epoch is wrong.
func (r *Replica) asLeader(leaderEpoch int32, look func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.ready(); err != nil {
		return err
	}
	if err := r.state.CheckEpoch(leaderEpoch); err != nil {
		return err
	}
	return look()
}

func (r *Replica) readFailed(err error) error {
	if err == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fail(err)
}
