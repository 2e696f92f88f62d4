// Package brokerview looks at the bundled broker's cluster over the Kafka protocol, for metrics and the console.
// It changes nothing there, and creates neither topics nor groups.
package brokerview

import (
	"cmp"
	"slices"
	"time"
)

// Unknown stands for an offset, a size or a lag that could not be learned, and for a broker that is not there.
const Unknown = -1

// View is the cluster at one moment. It is shared, so nobody may change it.
type View struct {
	Time      time.Time `json:"time"`
	ClusterID string    `json:"cluster_id"`
	// Controller is Unknown while there is none.
	Controller int32    `json:"controller"`
	Brokers    []Broker `json:"brokers"` // by id
	Topics     []Topic  `json:"topics"`  // by name
	Groups     []Group  `json:"groups"`  // by name
	// Problems say what is missing, and why. With no Brokers, nothing could be learned.
	Problems []string `json:"problems,omitempty"`
}

// Broker is a member of the cluster.
type Broker struct {
	ID      int32  `json:"id"`
	Address string `json:"address"`
	Rack    string `json:"rack,omitempty"`
	// Up is the cluster's opinion. Answered says that it told all that it was asked for this view.
	Up       bool  `json:"up"`
	Answered bool  `json:"answered"`
	Dirs     []Dir `json:"dirs,omitempty"`
}

// Dir is a folder of log.dirs. The sizes are its disk's, and Unknown while it is offline.
type Dir struct {
	Path       string `json:"path"`
	Offline    bool   `json:"offline"`
	TotalBytes int64  `json:"total_bytes"`
	FreeBytes  int64  `json:"free_bytes"`
}

// Topic is a topic. Internal ones hold the broker's own state.
type Topic struct {
	Name       string      `json:"name"`
	Internal   bool        `json:"internal"`
	Partitions []Partition `json:"partitions"` // each at its number
}

// Partition is a partition of a Topic.
type Partition struct {
	Number int32 `json:"partition"`
	// Leader is Unknown while the partition is offline.
	Leader   int32   `json:"leader"`
	Replicas []int32 `json:"replicas"`
	ISR      []int32 `json:"isr"`
	// UnderReplicated leaves out replicas that a move is still filling. BelowMinimum means that acks=all is refused.
	UnderReplicated bool `json:"under_replicated"`
	BelowMinimum    bool `json:"below_minimum"`
	// Start is the first offset that is kept, and End the high watermark. Either may be Unknown.
	Start int64 `json:"start_offset"`
	End   int64 `json:"end_offset"`
	// Sizes has the bytes of each replica whose broker answered.
	Sizes map[int32]int64 `json:"sizes"`
}

// Bytes is the size of one copy: the largest that is known, or else Unknown.
func (p Partition) Bytes() int64 {
	largest := int64(Unknown)
	for _, size := range p.Sizes {
		largest = max(largest, size)
	}
	return largest
}

// Group is a group whose coordinator answered.
type Group struct {
	Name string `json:"name"`
	// State is Kafka's: Stable, Empty, PreparingRebalance or CompletingRebalance.
	State string `json:"state"`
	// ProtocolType is "consumer", another kind such as "connect", or empty for a group that only stores offsets.
	ProtocolType string   `json:"protocol_type"`
	Strategy     string   `json:"assignment_strategy"`
	Coordinator  int32    `json:"coordinator"`
	Members      []Member `json:"members"` // by id
	// SinkState marks a group in which an exactly-once sink keeps its position. Its offsets are not the
	// topic's, so it has no lag.
	SinkState bool `json:"sink_state,omitempty"`
	// Offsets are those of the partitions that have a committed offset or an owner, by topic and number.
	Offsets []Offset `json:"offsets"`
}

// Member is a member of a Group. Its client chose these texts.
type Member struct {
	ID         string `json:"id"`
	InstanceID string `json:"instance_id,omitempty"`
	ClientID   string `json:"client_id"`
	Host       string `json:"host"`
}

// Offset is a group's place in one partition. Committed, End and Lag may be Unknown.
type Offset struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed int64  `json:"committed_offset"`
	End       int64  `json:"end_offset"`
	// Lag is End less Committed, as 'agent groups' has it, and never negative.
	Lag int64 `json:"lag"`
	// Owner is the id of the member that reads the partition, if any does.
	Owner string `json:"owner,omitempty"`
}

// Lag sums the lags that are known. It is Unknown if none is.
func (g Group) Lag() int64 {
	total := int64(Unknown)
	for _, o := range g.Offsets {
		if o.Lag != Unknown {
			total = max(total, 0) + o.Lag
		}
	}
	return total
}

// Topic returns nil if there is none of that name.
func (v *View) Topic(name string) *Topic {
	if i, found := slices.BinarySearchFunc(v.Topics, name, func(t Topic, name string) int { return cmp.Compare(t.Name, name) }); found {
		return &v.Topics[i]
	}
	return nil
}

// Partition returns nil if there is no such partition.
func (v *View) Partition(topic string, number int32) *Partition {
	if t := v.Topic(topic); t != nil && number >= 0 && int(number) < len(t.Partitions) {
		return &t.Partitions[number]
	}
	return nil
}

// Broker returns nil if there is no such member.
func (v *View) Broker(id int32) *Broker {
	if i := slices.IndexFunc(v.Brokers, func(b Broker) bool { return b.ID == id }); i >= 0 {
		return &v.Brokers[i]
	}
	return nil
}
