package coordinator

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/group"
	"github.com/millrace/millrace/broker/internal/partition"
)

// maxCommitBytes is the limit on the names and notes in one commit's records.
const maxCommitBytes = 8 << 20

// errUnsettled puts off a deletion that could miss a commit which memory does not show yet.
var errUnsettled = kerr.CoordinatorLoadInProgress

// Offsets are a group's, by partition.
type Offsets map[partition.Name]kmsg.OffsetCommitValue

// writer appends records as shard.write does.
type writer func(*shard, []kmsg.Record) (commit func() error)

// change makes the records that decide returns durable, if there are any.
func (c *Coordinator) change(name string, missing error, write writer, decide func(*shard, *entry, time.Time) ([]kmsg.Record, error)) error {
	commit := func() error { return nil }
	err := c.withGroup(name, missing, func(s *shard, e *entry, now time.Time) error {
		all, err := decide(s, e, now)
		if len(all) > 0 {
			commit = write(s, all)
			e.written = s.written
		}
		return err
	})
	if err != nil {
		return err
	}
	return commit()
}

// Commit returns once the offsets are on every in-sync replica.
func (c *Coordinator) Commit(name string, caller group.Caller, offsets Offsets) error {
	return c.commit(name, caller, offsets, false, (*shard).write)
}

func (c *Coordinator) commit(name string, caller group.Caller, offsets Offsets, transactional bool, write writer) error {
	bytes := 0
	for key, offset := range offsets {
		bytes += len(name) + len(key.Topic) + len(offset.Metadata)
	}
	if bytes > maxCommitBytes {
		return kerr.InvalidCommitOffsetSize
	}
	var missing error
	if caller.Generation >= 0 {
		missing = kerr.IllegalGeneration
	}
	return c.change(name, missing, write, func(s *shard, e *entry, now time.Time) (all []kmsg.Record, err error) {
		check := e.CheckCommit
		if transactional {
			check = e.CheckPendingCommit
		}
		if err := check(caller, now); err != nil {
			return nil, err
		}
		if err := s.grow(name, e.commitGrowth(name, offsets, transactional), roomBytes); err != nil {
			return nil, err
		}
		for key, offset := range offsets {
			all = append(all, offsetRecord(name, key, &offset))
		}
		return all, nil
	})
}

// Fetched is what a group has for one partition.
type Fetched struct {
	Offset  *kmsg.OffsetCommitValue // nil if none is committed
	Pending bool                    // a transaction may be about to replace it
}

// Fetch returns a group's offsets among those wanted, or all of them if that is nil. current must bring the
// metadata up to date, or a coordinator that was deposed unawares would give out old offsets.
func (c *Coordinator) Fetch(name string, wanted []partition.Name, current func() bool) (map[partition.Name]Fetched, error) {
	found := map[partition.Name]Fetched{}
	if !current() {
		return found, kerr.NotCoordinator
	}
	err := c.withGroup(name, kerr.GroupIDNotFound, func(_ *shard, e *entry, _ time.Time) error {
		image := c.Controller.Image()
		if wanted == nil {
			wanted = e.keys()
		}
		for _, key := range wanted {
			f := Fetched{Pending: e.pending[key] != nil}
			if offset, ok := e.offsets[key]; ok && !isOrphan(image, key, offset.OffsetCommitValue) {
				f.Offset = &offset.OffsetCommitValue
			}
			if f != (Fetched{}) {
				found[key] = f
			}
		}
		return nil
	})
	if errors.Is(err, kerr.GroupIDNotFound) {
		err = nil
	}
	return found, err
}

// DeleteOffsets passes over the topics that the group consumes, and returns those.
func (c *Coordinator) DeleteOffsets(name string, keys []partition.Name) (subscribed map[string]bool, err error) {
	if name == "" {
		return nil, kerr.InvalidGroupID
	}
	err = c.change(name, kerr.GroupIDNotFound, (*shard).write, func(s *shard, e *entry, _ time.Time) (tombstones []kmsg.Record, _ error) {
		var known bool
		if subscribed, known = e.Subscriptions(); !known {
			return nil, kerr.NonEmptyGroup
		}
		keys = slices.DeleteFunc(keys, func(key partition.Name) bool { return subscribed[key.Topic] })
		if len(keys) > 0 && e.IsIdle() && s.log.Replayed() < e.written {
			return nil, errUnsettled
		}
		for _, key := range keys {
			if _, ok := e.offsets[key]; ok || e.pending[key] != nil {
				tombstones = append(tombstones, offsetRecord(name, key, nil))
			}
		}
		return tombstones, nil
	})
	return subscribed, err
}
