package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/millrace/millrace/agent/internal/kafkacli"
	"github.com/millrace/millrace/internal/placement"
)

// none stands for a leader or a controller that is not there.
const none = -1

// state is the cluster as one broker saw it.
type state struct {
	id         string
	controller int32
	members    []member    // by id
	partitions []partition // by topic and number
}

type member struct {
	ID      int32  `json:"id"`
	Address string `json:"address"` // empty for one that is down, if the cluster no longer tells
	Rack    string `json:"rack"`
	Up      bool   `json:"up"`
}

// PartitionID names a partition.
type PartitionID struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func (id PartitionID) String() string { return fmt.Sprintf("%s-%d", id.Topic, id.Partition) }

func (id PartitionID) compare(other PartitionID) int {
	return cmp.Or(cmp.Compare(id.Topic, other.Topic), cmp.Compare(id.Partition, other.Partition))
}

type partition struct {
	PartitionID
	Leader   int32   `json:"leader"`
	Replicas []int32 `json:"replicas"` // during a move, both the old and the new
	ISR      []int32 `json:"isr"`
	Adding   []int32 `json:"adding,omitempty"`
	Removing []int32 `json:"removing,omitempty"`
	moving   bool
	internal bool
}

// goal returns the replicas that p has once its move, if any, has ended.
func (p partition) goal() []int32 { return without(p.Replicas, p.Removing) }

func (p partition) offline() bool { return p.Leader == none }

// underReplicated leaves out replicas that a move is still filling, as Kafka does.
func (p partition) underReplicated() bool { return len(p.ISR) < len(p.Replicas)-len(p.Adding) }

// belowMinimum takes min.insync.replicas by topic.
func (p partition) belowMinimum(minimum map[string]int) bool {
	return p.offline() || len(p.ISR) < min(minimum[p.Topic], len(p.Replicas)-len(p.Adding))
}

func (p partition) isOn(id int32) bool { return slices.Contains(p.Replicas, id) }

func without(ids, others []int32) []int32 {
	return filter(ids, func(id int32) bool { return !slices.Contains(others, id) })
}

// filter returns a new slice, which is never nil.
func filter[T any](items []T, keep func(T) bool) []T {
	kept := []T{}
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func (s *state) member(id int32) (member, bool) {
	if i := slices.IndexFunc(s.members, func(m member) bool { return m.ID == id }); i >= 0 {
		return s.members[i], true
	}
	return member{}, false
}

func (s *state) isUp(id int32) bool {
	m, _ := s.member(id)
	return m.Up
}

func (s *state) up() []member { return filter(s.members, func(m member) bool { return m.Up }) }

func (s *state) down() []int32 {
	return filter(memberIDs(s.members), func(id int32) bool { return !s.isUp(id) })
}

func memberIDs(members []member) (ids []int32) {
	for _, m := range members {
		ids = append(ids, m.ID)
	}
	return ids
}

func (s *state) requireMember(id int32) error {
	if _, ok := s.member(id); !ok {
		return fmt.Errorf("broker %d is not a member; the members are %s", id, kafkacli.JoinIDs(memberIDs(s.members)))
	}
	return nil
}

func (s *state) partition(id PartitionID) (partition, bool) {
	i, ok := slices.BinarySearchFunc(s.partitions, id, partition.compare)
	if !ok {
		return partition{}, false
	}
	return s.partitions[i], true
}

// layout is the cluster for the placement package, as it will be when the moves under way have ended.
func (s *state) layout() (brokers []placement.Broker, partitions []placement.Partition) {
	for _, m := range s.members {
		brokers = append(brokers, placement.Broker{ID: m.ID, Rack: m.Rack, Down: !m.Up})
	}
	for _, p := range s.partitions {
		partitions = append(partitions, placement.Partition{Topic: p.Topic, Replicas: p.goal()})
	}
	return brokers, partitions
}

// Selection picks partitions. Its zero value picks them all.
type Selection struct {
	Pattern   kafkacli.Pattern
	Partition *int32
}

func (sel Selection) has(p partition) bool {
	return sel.Pattern.Matches(p.Topic) && (sel.Partition == nil || *sel.Partition == p.Partition)
}

// check fails if the selection names something that is not there.
func (sel Selection) check(s *state) error {
	switch {
	case sel.Pattern.String() == "" || slices.ContainsFunc(s.partitions, sel.has):
		return nil
	case slices.ContainsFunc(s.partitions, Selection{Pattern: sel.Pattern}.has):
		return fmt.Errorf("topic %q has no partition %d", sel.Pattern, *sel.Partition)
	}
	return fmt.Errorf("topic %q does not exist", sel.Pattern)
}
