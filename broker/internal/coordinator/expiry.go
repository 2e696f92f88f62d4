package coordinator

import (
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
)

// Tick lets time pass for the groups, and expires offsets.
func (s *shard) Tick() {
	_ = s.locked(func(now time.Time) error { // after an error it is about to be retired
		for name, e := range s.entries {
			if !e.IsIdle() {
				e.Tick(now)
				s.store(name, e)
			}
		}
		if now.Sub(s.countedAt) >= recountEvery {
			s.countedAt = now
			s.recount()
		}
		// A tombstone must not land behind a commit that memory does not show yet.
		if now.Sub(s.expiredAt) >= time.Duration(s.Settings.RetentionCheckMs)*time.Millisecond && s.log.Replayed() >= s.written {
			s.expiredAt = now
			s.expire(now)
		}
		return nil
	})
}

// expire removes the offsets that are too old or whose topics are gone, and the groups that are left
// with nothing. It does not wait: the tombstones take effect when they are read. A pending offset keeps
// its partition's and its group.
func (s *shard) expire(now time.Time) {
	image := s.Controller.Image()
	for name, e := range s.entries {
		var tombstones []kmsg.Record
		expired := e.Expiry(time.Duration(min(s.Settings.RetentionMinutes, maxRetentionMinutes))*time.Minute, now)
		for key, offset := range e.offsets {
			if e.pending[key] == nil && (isOrphan(image, key, offset.OffsetCommitValue) || expired(key.Topic, offset.OffsetCommitValue)) {
				tombstones = append(tombstones, offsetRecord(name, key, nil))
			}
		}
		if len(tombstones) > 0 {
			s.log.Logger.Info("a group's offsets have expired, or their topics are deleted", "group", name, "count", len(tombstones))
		}
		if e.IsIdle() && len(e.pending) == 0 && len(tombstones) == len(e.offsets) {
			tombstones = append(tombstones, groupRecord(name, nil))
		}
		if len(tombstones) > 0 {
			s.write(tombstones)
		}
	}
}

// maxRetentionMinutes is a century, which a time.Duration still holds.
const maxRetentionMinutes = 100 * 365 * 24 * 60

// isOrphan reports whether an offset's topic was deleted, even if another now has its name.
func isOrphan(image *metadata.Image, key partition.Name, offset kmsg.OffsetCommitValue) bool {
	topic := image.Topics[key.Topic]
	return topic == nil || offset.TopicID != uuid.Nil && offset.TopicID != topic.ID
}
