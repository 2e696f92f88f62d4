// Package metadata is the cluster's replicated state machine: an Image, and the commands that
// lead from one Image to the next. It touches no disk, network or clock.
package metadata

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/acl"
	"github.com/millrace/millrace/broker/internal/login"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// Image is the cluster's metadata at one moment. It is never changed once published, so readers
// need no lock.
type Image struct {
	Index          uint64            `json:"index"` // of the last command, in the Raft log
	ClusterID      string            `json:"cluster_id"`
	Protocol       int               `json:"protocol"` // the version that every member speaks
	Defaults       Defaults          `json:"defaults"`
	Brokers        map[int32]Broker  `json:"brokers"`
	Topics         map[string]*Topic `json:"topics"`
	NextProducerID int64             `json:"next_producer_id"`

	// BrokerConfigs holds the properties that were set while the cluster ran, by broker or for AllBrokers.
	BrokerConfigs map[int32]map[string]string `json:"broker_configs,omitempty"`

	// Removed holds the data directory of each broker that was taken out, and may not return with it.
	Removed map[int32]uuid.UUID `json:"removed,omitempty"`

	// DeletedTopics holds the latest deletions, oldest first. A broker removes a topic's files
	// only on this evidence, never because it merely does not know the topic.
	DeletedTopics []uuid.UUID `json:"deleted_topics"`

	ACLs  acl.List                     `json:"acls,omitempty"`
	Users map[string]login.Credentials `json:"users,omitempty"`
}

// Defaults are the settings on which the controller and the leaders must agree, for topics that
// have none of their own. They come from the controller's pipeline file, and BrokerConfigs come first.
type Defaults struct {
	MinISR          int  `json:"min_isr,omitempty"` // 0 goes by the number of copies
	UncleanElection bool `json:"unclean_election,omitempty"`
}

// Versions is a range of versions of the protocol between brokers, and of the commands here.
type Versions struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

// Broker is a broker's latest registration.
type Broker struct {
	ID          int32     `json:"id"`
	Epoch       int64     `json:"epoch"`       // rises with each start
	Incarnation uuid.UUID `json:"incarnation"` // random for each start
	DirectoryID uuid.UUID `json:"directory_id"`
	Host        string    `json:"host"`
	Port        int32     `json:"port"`
	Rack        string    `json:"rack,omitempty"`
	ClusterAddr string    `json:"cluster_addr,omitempty"`
	Protocols   Versions  `json:"protocols"`
	// Listeners holds the further addresses for clients, by name.
	Listeners map[string]Address `json:"listeners,omitempty"`

	// Reached is an index that the broker is known to have stored in its Raft log.
	Reached uint64 `json:"reached,omitempty"`

	Fenced   bool `json:"fenced,omitempty"`   // taken for dead: it leads nothing and is in no ISR
	Stopping bool `json:"stopping,omitempty"` // it stays fenced until its next start
}

// Address is where clients are told to connect.
type Address struct {
	Host string `json:"host"`
	Port int32  `json:"port"`
}

// On returns the address of one of the broker's listeners. The main one is "".
func (b Broker) On(listener string) (Address, bool) {
	if listener == "" {
		return Address{b.Host, b.Port}, true
	}
	address, has := b.Listeners[listener]
	return address, has
}

// InsideAddress is where a client in a member's process is sent to reach b. It is the main listener's
// unless another broker advertises that too, as when each keeps it on loopback.
func (im *Image) InsideAddress(b Broker) Address {
	for id, other := range im.Brokers {
		if id != b.ID && other.Host == b.Host && other.Port == b.Port {
			return Address{fmt.Sprintf("broker-%d.invalid", b.ID), b.Port}
		}
	}
	return Address{b.Host, b.Port}
}

// Active reports whether the broker may lead, and join an ISR.
func (b Broker) Active() bool { return b.Host != "" && !b.Fenced }

// Topic is one life of a topic: a name that is deleted and created again gets another ID.
type Topic struct {
	Name       string            `json:"name"`
	ID         uuid.UUID         `json:"id"`
	Configs    map[string]string `json:"configs,omitempty"`
	Partitions []Partition       `json:"partitions"`

	// WantedCopies is the replication factor that an internal topic rises to as brokers join.
	WantedCopies int `json:"wanted_copies,omitempty"`
}

// PartitionID names a partition of one life of a topic.
type PartitionID struct {
	Topic uuid.UUID `json:"topic"`
	Index int32     `json:"index"`
}

// TopicByID returns nil if no topic has this id.
func (im *Image) TopicByID(id uuid.UUID) *Topic {
	for _, t := range im.Topics {
		if t.ID == id {
			return t
		}
	}
	return nil
}

// SortedTopics returns the topics by name.
func (im *Image) SortedTopics() []*Topic {
	return slices.SortedFunc(maps.Values(im.Topics), func(a, b *Topic) int { return strings.Compare(a.Name, b.Name) })
}

// FindPartition refuses a partition that does not exist.
func (im *Image) FindPartition(topic string, index int32) (PartitionID, Partition, error) {
	t := im.Topics[topic]
	if t == nil || index < 0 || int(index) >= len(t.Partitions) {
		return PartitionID{}, Partition{}, refusal.New(kerr.UnknownTopicOrPartition, "there is no topic %.300q with a partition %d", topic, index)
	}
	return PartitionID{t.ID, index}, t.Partitions[index], nil
}

// BrokerIDs returns the brokers in order, the fenced ones too.
func (im *Image) BrokerIDs() []int32 {
	return slices.Sorted(maps.Keys(im.Brokers))
}

// WasRemoved reports whether a broker was taken out of the cluster, and has not been added again.
func (im *Image) WasRemoved(id int32) bool {
	_, removed := im.Removed[id]
	return removed
}

// ActiveEpochs returns the broker epoch of each active broker.
func (im *Image) ActiveEpochs() map[int32]int64 {
	epochs := make(map[int32]int64, len(im.Brokers))
	for id, b := range im.Brokers {
		if b.Active() {
			epochs[id] = b.Epoch
		}
	}
	return epochs
}

// Partitions yields every partition, in no order.
func (im *Image) Partitions(yield func(PartitionID, Partition) bool) {
	for _, t := range im.Topics {
		for i, p := range t.Partitions {
			if !yield(PartitionID{t.ID, int32(i)}, p) {
				return
			}
		}
	}
}

func (im *Image) partitionCount() int {
	count := 0
	for _, t := range im.Topics {
		count += len(t.Partitions)
	}
	return count
}

// draft returns a copy whose maps may be changed. The topics in them are still shared.
func (im *Image) draft() *Image {
	next := *im
	next.Brokers, next.Topics, next.Removed = cloned(im.Brokers), cloned(im.Topics), cloned(im.Removed)
	next.BrokerConfigs = cloned(im.BrokerConfigs)
	return &next
}

// cloned, unlike maps.Clone, never returns nil.
func cloned[K comparable, V any](m map[K]V) map[K]V {
	clone := make(map[K]V, len(m))
	maps.Copy(clone, m)
	return clone
}
