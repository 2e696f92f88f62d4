package metadata

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// ElectLeaders returns partitions to their preferred leaders or, with Unclean, gives offline ones to
// any replica that is up. It passes over those that CheckElection refuses.
type ElectLeaders struct {
	Partitions []PartitionID `json:"partitions"`
	Unclean    bool          `json:"unclean,omitempty"`
}

// CheckElection says why ElectLeaders would leave a partition as it is.
func (im *Image) CheckElection(p Partition, unclean bool) error {
	switch preferred := p.Replicas[0]; {
	case p.Leader == preferred || unclean && p.Leader != NoLeader:
		return refusal.New(kerr.ElectionNotNeeded, "broker %d leads already", p.Leader)
	case unclean && im.firstActive(p, p.Replicas) == NoLeader:
		return refusal.New(kerr.EligibleLeadersNotAvailable, "all of the replicas %v are down", p.Replicas)
	case !unclean && (!slices.Contains(p.ISR, preferred) || !im.Brokers[preferred].Active()):
		return refusal.New(kerr.PreferredLeaderNotAvailable, "the preferred leader, broker %d, is not in sync", preferred)
	}
	return nil
}

// Displaced returns the partitions that could go back to their preferred leaders.
func (im *Image) Displaced() []PartitionID {
	var displaced []PartitionID
	for id, p := range im.Partitions {
		if p.Leader != p.Replicas[0] && im.CheckElection(p, false) == nil {
			displaced = append(displaced, id)
		}
	}
	return displaced
}

func (im *Image) electLeaders(c *ElectLeaders) {
	named := setOf(c.Partitions)
	im.editAll(func(id PartitionID, p *Partition) {
		switch {
		case !named[id] || im.CheckElection(*p, c.Unclean) != nil:
		case c.Unclean:
			im.electIfOffline(p, true)
		default:
			p.Leader = p.Replicas[0]
		}
	})
}

// electIfOffline takes a leader from the ISR, else from the ELR, else, if allowed, from the rest. An emptied
// replica comes last, since the others cut their logs to match the leader's.
func (im *Image) electIfOffline(p *Partition, unclean bool) {
	if p.Leader != NoLeader {
		return
	}
	if p.Leader = im.firstActive(*p, p.ISR); p.Leader == NoLeader {
		if p.Leader = im.firstActive(*p, p.ELR); p.Leader != NoLeader {
			p.ISR, p.ELR = append(slices.Clip(p.ISR), p.Leader), without(p.ELR, p.Leader)
		}
	}
	if p.Leader == NoLeader && unclean {
		if p.Leader = im.firstActive(*p, without(p.Replicas, p.Emptied...)); p.Leader == NoLeader {
			p.Leader = im.firstActive(*p, p.Emptied)
		}
		if p.Leader != NoLeader {
			p.ISR, p.ELR = []int32{p.Leader}, nil
		}
	}
}

// firstActive goes by the order of the partition's replicas.
func (im *Image) firstActive(p Partition, candidates []int32) int32 {
	for _, id := range p.Replicas {
		if slices.Contains(candidates, id) && im.Brokers[id].Active() {
			return id
		}
	}
	return NoLeader
}
