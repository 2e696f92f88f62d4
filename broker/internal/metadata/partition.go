package metadata

import (
	"slices"

	"github.com/millrace/millrace/broker/internal/settings"
)

// NoLeader is the leader of a partition that is offline.
const NoLeader = -1

// Partition says which brokers hold a partition, and which of them leads. Its slices are replaced,
// never changed in place.
type Partition struct {
	Replicas []int32 `json:"replicas"` // the first is the preferred leader
	ISR      []int32 `json:"isr"`
	MinISR   int     `json:"min_isr"`

	// ELR holds the replicas that left the ISR while it was, or became, smaller than MinISR. Nothing
	// has been committed since, so they can still be elected without loss.
	ELR []int32 `json:"elr,omitempty"`

	// Emptied holds the replicas that are new or have lost their folder, and have not been in the ISR since.
	Emptied []int32 `json:"emptied,omitempty"`

	Leader      int32 `json:"leader"`
	LeaderEpoch int32 `json:"leader_epoch"` // rises when followers must prove their progress anew
	Epoch       int32 `json:"epoch"`        // rises with every change

	Move *Move `json:"move,omitempty"`
}

// Copies returns the replication factor, which a move changes only when it ends.
func (p Partition) Copies() int {
	if p.Move != nil {
		return len(p.Move.From)
	}
	return len(p.Replicas)
}

// Eligible returns the replicas that hold every committed record.
func (p Partition) Eligible() []int32 { return slices.Concat(p.ISR, p.ELR) }

// leave takes a replica whose log is sound out of the ISR.
func (p *Partition) leave(id int32) {
	if slices.Contains(p.ISR, id) {
		p.ISR, p.ELR = without(p.ISR, id), append(slices.Clip(p.ELR), id)
	}
	if p.Leader == id {
		p.Leader = NoLeader
		p.LeaderEpoch++
	}
}

// disqualify takes note that a replica may lack committed records.
func (p *Partition) disqualify(id int32) {
	p.leave(id)
	p.ELR = without(p.ELR, id)
}

// empty takes note that a broker has none of the partition's records.
func (p *Partition) empty(id int32) {
	if p.disqualify(id); slices.Contains(p.Replicas, id) && !slices.Contains(p.Emptied, id) {
		p.Emptied = append(slices.Clip(p.Emptied), id)
	}
}

func (p Partition) equal(other Partition) bool {
	return p.Leader == other.Leader && p.LeaderEpoch == other.LeaderEpoch &&
		p.Epoch == other.Epoch && p.MinISR == other.MinISR && p.Move == other.Move &&
		slices.Equal(p.Replicas, other.Replicas) && slices.Equal(p.ISR, other.ISR) && slices.Equal(p.ELR, other.ELR) &&
		slices.Equal(p.Emptied, other.Emptied)
}

// policy is what a topic's settings mean for its partitions.
type policy Defaults

func (im *Image) policyOf(t *Topic) policy {
	inForce := settings.Topic{MinInSyncReplicas: int64(im.Defaults.MinISR), UncleanElection: im.Defaults.UncleanElection}
	inForce = inForce.Under(im.BrokerConfigs[AllBrokers]).With(t.Configs)
	return policy{int(inForce.MinInSyncReplicas), inForce.UncleanElection}
}

func (c policy) minISR(copies int) int {
	if c.MinISR == 0 {
		return settings.DefaultMinISR(copies)
	}
	return min(c.MinISR, copies)
}

// editAll applies edit to every partition, and then whatever follows from that.
func (im *Image) editAll(edit func(PartitionID, *Partition)) {
	for name, topic := range im.Topics {
		rules := im.policyOf(topic)
		for i, old := range topic.Partitions {
			p := old
			edit(PartitionID{topic.ID, int32(i)}, &p)
			im.settle(&p, rules)
			if p.equal(old) {
				continue
			}
			if p.Leader != old.Leader || p.LeaderEpoch != old.LeaderEpoch {
				p.LeaderEpoch = old.LeaderEpoch + 1
			}
			p.Epoch = old.Epoch + 1
			if im.Topics[name] == topic {
				im.Topics[name] = new(*topic)
				im.Topics[name].Partitions = slices.Clone(topic.Partitions)
			}
			im.Topics[name].Partitions[i] = p
		}
	}
}

func (im *Image) settleAll() { im.editAll(func(PartitionID, *Partition) {}) }

func (im *Image) settle(p *Partition, rules policy) {
	im.electIfOffline(p, rules.UncleanElection)
	if p.finishMove(rules) {
		im.electIfOffline(p, false)
	}
	p.Emptied = without(p.Emptied, p.ISR...)
	if p.MinISR = rules.minISR(p.Copies()); len(p.ISR) >= p.MinISR {
		p.ELR = nil // the high watermark moves on without them
	}
}

func without(ids []int32, others ...int32) []int32 {
	if !slices.ContainsFunc(ids, func(id int32) bool { return slices.Contains(others, id) }) {
		return ids
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return slices.Contains(others, id) })
}
