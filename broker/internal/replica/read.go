package replica

import (
	"errors"
	"syscall"
	"time"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/storage"
)

// Bounds are the offsets between which consumers may read, as of one leader epoch.
type Bounds struct {
	Start         int64
	Stable        int64
	HighWatermark int64
	LeaderEpoch   int32
}

// Read passes batches to visit, from the one that holds offset up to the high watermark, until
// visit returns false. A batch is valid only during the call, which must not block. With a nil
// visit, Read only checks the offset.
//
// Batches without records are left out, since some clients stall on them. But if the last is one, it is
// passed, or the reader would never reach the end.
func (r *Replica) Read(offset int64, leaderEpoch int32, visit func(records.Batch) bool) (Bounds, error) {
	return r.readRecords(offset, leaderEpoch, consumer, visit)
}

func (r *Replica) readRecords(offset int64, leaderEpoch int32, reach reader, visit func(records.Batch) bool) (Bounds, error) {
	if visit == nil {
		return r.read(offset, leaderEpoch, reach, nil)
	}
	var empty records.Batch
	bounds, err := r.read(offset, leaderEpoch, reach, func(b records.Batch) bool {
		if empty = empty[:0]; b.Count() > 0 {
			return visit(b)
		}
		empty = append(empty, b...)
		return true
	})
	if len(empty) > 0 {
		visit(empty)
	}
	return bounds, err
}

// ReadDurable is Read for a follower, which gets every batch, and also what is not yet committed.
func (r *Replica) ReadDurable(offset int64, leaderEpoch int32, visit func(records.Batch) bool) error {
	_, err := r.read(offset, leaderEpoch, follower, visit)
	return err
}

// reader says how far a kind of reader gets, and whether it may begin at offset. It is called with mu held.
type reader func(s *partition.State, offset int64) (end int64, err error)

func consumer(s *partition.State, offset int64) (int64, error) {
	return s.HighWatermark(), s.CheckConsume(offset)
}
func follower(s *partition.State, offset int64) (int64, error) {
	return s.SyncedEnd(), s.CheckFetch(offset)
}

func (r *Replica) read(offset int64, leaderEpoch int32, reach reader, visit func(records.Batch) bool) (bounds Bounds, err error) {
	for visited := false; ; {
		var log *storage.Log
		var view storage.View
		err = r.asLeader(leaderEpoch, func() error {
			end, err := reach(r.state, offset)
			bounds = Bounds{r.state.Earliest(), r.state.Stable(), r.state.HighWatermark(), r.role.Assigned().LeaderEpoch}
			log, view = r.log, r.log.View(end)
			return err
		})
		more := err == nil && visit != nil
		take := func(b records.Batch) bool {
			visited, offset, more = true, b.EndOffset(), visit(b)
			return more
		}
		if more {
			more, err = r.readView(log, view, offset, leaderEpoch, take)
		}
		if visited && !more { // an error that lasts comes again, first, in the next read
			return bounds, nil
		}
		if !more {
			return bounds, err
		}
	}
}

// readView reports whether to read on with a new view.
func (r *Replica) readView(log *storage.Log, view storage.View, offset int64, leaderEpoch int32, visit func(records.Batch) bool) (bool, error) {
	hole, err := r.readUnbroken(log, view, offset, visit)
	if err != nil || hole == (storage.Hole{}) {
		return errors.Is(err, storage.ErrRetired), err
	}
	// Only the last copy still leads. It moves its readers over the hole, or they would wait for ever.
	var filler records.Batch
	err = r.asLeader(leaderEpoch, func() error {
		if r.log == log {
			filler = r.state.Filler(hole.From, hole.To)
		}
		return nil
	})
	return err == nil && (filler == nil || visit(filler)), err
}

// readUnbroken reports the damage that it meets in a view of log.
func (r *Replica) readUnbroken(log *storage.Log, view storage.View, offset int64, visit func(records.Batch) bool) (storage.Hole, error) {
	hole, err := view.ReadUnbroken(offset, func(b records.Batch) bool {
		offset = b.EndOffset()
		return visit(b)
	})
	if err == nil && hole == (storage.Hole{}) || errors.Is(err, storage.ErrRetired) {
		return hole, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.log != log:
		return storage.Hole{}, storage.ErrRetired
	case err == nil:
		r.damaged(hole)
		return hole, nil
	case errors.Is(err, syscall.EIO):
		r.role.Damaged(offset)
	}
	r.unreadableAt = time.Now()
	return hole, r.fail(err)
}

// EpochEnd answers as replication.Role.EpochEnd does.
func (r *Replica) EpochEnd(asked, leaderEpoch int32) (epoch int32, end int64, err error) {
	epoch, end = partition.NoEpoch, -1
	err = r.asLeader(leaderEpoch, func() error {
		epoch, end = r.role.EpochEnd(asked)
		return nil
	})
	return epoch, end, err
}

// asLeader calls look with the log open and mu held, if this replica leads in the client's epoch.
func (r *Replica) asLeader(leaderEpoch int32, look func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.leads(leaderEpoch); err != nil {
		return err
	}
	return look()
}
