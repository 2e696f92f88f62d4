package coordinator

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/partition"
)

const (
	// roomBytes is the memory for all the groups that a broker coordinates. What the log holds is always
	// loaded, and a request that adds nothing is always served.
	roomBytes = 256 << 20
	// newGroupsRoomBytes leaves the rest to the groups that exist.
	newGroupsRoomBytes = roomBytes / 4 * 3

	// About what these take in memory, without their texts.
	entryBytes  = 1024
	offsetBytes = 256

	recountEvery = time.Second
)

// grow counts memory that a request is about to take, if all groups then stay within limit. The caller holds mu.
func (s *shard) grow(group string, bytes int, limit int64) error {
	if bytes <= 0 {
		return nil
	}
	if s.heldBytes.Load()+int64(bytes) > limit {
		s.complaints.Do(func() {
			s.log.Logger.Warn("refused a new group, member or offset: this broker's groups take all the memory that they may; delete those that are unused",
				"group", group[:min(len(group), idPrefixBytes)], "limit_bytes", limit)
		})
		return kerr.PolicyViolation
	}
	s.setBytes(s.bytes + int64(bytes))
	return nil
}

// growMembers calls act if there is room for what that may add, and then counts what it has added.
func (s *shard) growMembers(name string, e *entry, atMost int, act func()) error {
	others := s.bytes - int64(e.Bytes())
	if err := s.grow(name, atMost, roomBytes); err != nil {
		return err
	}
	act()
	s.setBytes(others + int64(e.Bytes()))
	return nil
}

func (s *shard) setBytes(bytes int64) {
	if !s.retired {
		s.heldBytes.Add(bytes - s.bytes)
		s.bytes = bytes
	}
}

// recount replaces the estimates of grow, and notices what was given back. The caller holds mu.
func (s *shard) recount() {
	total := 0
	for name, e := range s.entries {
		if e.recount {
			e.offsetBytes, e.recount = 0, false
			for key, offset := range e.offsets {
				e.offsetBytes += bytesOf(key, offset.OffsetCommitValue)
			}
			for key, byProducer := range e.pending {
				for _, offset := range byProducer {
					e.offsetBytes += pendingBytes(name) + bytesOf(key, offset.OffsetCommitValue)
				}
			}
		}
		total += entryBytes + len(name) + e.Bytes() + e.offsetBytes
	}
	s.setBytes(int64(total))
}

func bytesOf(key partition.Name, offset kmsg.OffsetCommitValue) int {
	return offsetBytes + len(key.Topic) + len(offset.Metadata)
}

// pendingBytes is what an offset takes besides, while it is pending.
func pendingBytes(group string) int { return 2*offsetBytes + len(group) }

// commitGrowth counts an offset in a transaction like any other, unless one is pending there already.
func (e *entry) commitGrowth(name string, offsets Offsets, transactional bool) (growth int) {
	for key, offset := range offsets {
		growth += bytesOf(key, offset)
		if old, exists := e.offsets[key]; transactional && e.pending[key] != nil {
			growth += pendingBytes(name)
		} else if exists {
			growth -= bytesOf(key, old.OffsetCommitValue)
		}
	}
	return growth
}
