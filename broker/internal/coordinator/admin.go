package coordinator

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/group"
)

// Describe shows a group that does not exist as dead.
func (c *Coordinator) Describe(name string, into *kmsg.DescribeGroupsResponseGroup) error {
	err := c.withGroup(name, kerr.GroupIDNotFound, func(_ *shard, e *entry, _ time.Time) error {
		e.Describe(into)
		return nil
	})
	if errors.Is(err, kerr.GroupIDNotFound) {
		into.State, err = string(group.Dead), nil
	}
	return err
}

// List returns this broker's groups, by name. It fails while some are still being loaded.
func (c *Coordinator) List() (all []kmsg.ListGroupsResponseGroup, err error) {
	err = c.shards.Each(func(s *shard) error {
		return s.locked(func(time.Time) error {
			for name, e := range s.entries {
				all = append(all, kmsg.ListGroupsResponseGroup{Group: name, ProtocolType: e.ProtocolType(), GroupState: string(e.State())})
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b kmsg.ListGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
	return all, nil
}

// Delete removes a group without members, and its offsets, the pending ones too.
func (c *Coordinator) Delete(name string) error {
	return c.change(name, kerr.GroupIDNotFound, (*shard).write, func(s *shard, e *entry, _ time.Time) (tombstones []kmsg.Record, _ error) {
		if e.State() != group.Empty {
			return nil, kerr.NonEmptyGroup
		}
		if s.log.Replayed() < e.written {
			return nil, errUnsettled
		}
		e.RevokeInvitations()
		for _, key := range e.keys() {
			tombstones = append(tombstones, offsetRecord(name, key, nil))
		}
		return append(tombstones, groupRecord(name, nil)), nil
	})
}
