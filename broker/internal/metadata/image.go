// Package metadata is the cluster's replicated state machine: an Image, and the commands that
// lead from one Image to the next. It touches no disk, network or clock.
package metadata

import (
	"maps"
	"slices"

	"github.com/google/uuid"
)

// Image is the cluster's metadata at one moment. It is never changed once published, so readers
// need no lock.
type Image struct {
	ClusterID      string            `json:"cluster_id"`
	Brokers        map[int32]Broker  `json:"brokers"`
	Topics         map[string]*Topic `json:"topics"`
	NextProducerID int64             `json:"next_producer_id"`

	// DeletedTopics holds the latest deletions, oldest first. A broker removes a topic's files
	// only on this evidence, never because it merely does not know the topic.
	DeletedTopics []uuid.UUID `json:"deleted_topics"`
}

// Broker is a broker's latest registration.
type Broker struct {
	ID          int32     `json:"id"`
	Epoch       int64     `json:"epoch"` // rises with each start
	DirectoryID uuid.UUID `json:"directory_id"`
	Host        string    `json:"host"`
	Port        int32     `json:"port"`
	Rack        string    `json:"rack,omitempty"`
}

// Topic is one life of a topic: a name that is deleted and created again gets another ID.
type Topic struct {
	Name       string            `json:"name"`
	ID         uuid.UUID         `json:"id"`
	Configs    map[string]string `json:"configs,omitempty"`
	Partitions []Partition       `json:"partitions"`
}

// Partition says which brokers hold a partition, and which of them leads.
type Partition struct {
	Replicas    []int32 `json:"replicas"`
	ISR         []int32 `json:"isr"`
	Leader      int32   `json:"leader"`
	LeaderEpoch int32   `json:"leader_epoch"`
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

// BrokerIDs returns the registered brokers in order.
func (im *Image) BrokerIDs() []int32 {
	return slices.Sorted(maps.Keys(im.Brokers))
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
	next.Brokers = make(map[int32]Broker, len(im.Brokers))
	next.Topics = make(map[string]*Topic, len(im.Topics))
	maps.Copy(next.Brokers, im.Brokers)
	maps.Copy(next.Topics, im.Topics)
	return &next
}
