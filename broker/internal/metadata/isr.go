package metadata

import "slices"

// ChangeISRs holds what one broker asks of the controller. It learns the answers from later images.
type ChangeISRs struct {
	From    Session     `json:"from"`
	Changes []ISRChange `json:"changes"`
}

// ISRChange is a compare-and-set on a partition. If Epoch is the partition's, that epoch ends whether
// the change is allowed or not. So a sender that sees a later epoch knows that no copy of its
// request, however late, can still take effect.
type ISRChange struct {
	Partition PartitionID `json:"partition"`
	Epoch     int32       `json:"epoch"`

	Add      []Session `json:"add,omitempty"` // only the leader may add and remove
	Remove   []int32   `json:"remove,omitempty"`
	Withdraw Trouble   `json:"withdraw,omitempty"` // the sender itself leaves
}

// Trouble is why a replica withdraws.
type Trouble string

// A damaged replica lacks records that it had. It is disqualified, unless it is the last copy. An
// unwritable one cannot store more. It leaves if enough others remain.
const (
	Damaged    Trouble = "damaged"
	Unwritable Trouble = "unwritable"
)

// IsLastCopy reports whether a replica is the only one that could lead without an unclean election.
func (p Partition) IsLastCopy(id int32) bool { return slices.Equal(p.Eligible(), []int32{id}) }

// CanSpare reports whether the ISR holds a replica, and would be large enough without it.
func (p Partition) CanSpare(id int32) bool {
	return slices.Contains(p.ISR, id) && len(p.ISR) > p.MinISR
}

func (im *Image) changeISRs(sender int32, changes []ISRChange) {
	byPartition := make(map[PartitionID]ISRChange, len(changes))
	for _, c := range changes {
		byPartition[c.Partition] = c
	}
	im.editAll(func(id PartitionID, p *Partition) {
		if c, ok := byPartition[id]; ok && c.Epoch == p.Epoch {
			p.Epoch++
			im.changeISR(p, sender, c)
		}
	})
}

func (im *Image) changeISR(p *Partition, sender int32, c ISRChange) {
	switch {
	case c.Withdraw == Damaged && !p.IsLastCopy(sender):
		p.disqualify(sender)
		p.LeaderEpoch++ // the leader must forget how far this replica had come
	case c.Withdraw == Unwritable && p.CanSpare(sender):
		p.leave(sender)
	case c.Withdraw == "" && sender == p.Leader:
		for _, id := range without(c.Remove, sender) {
			p.leave(id)
		}
		for _, s := range c.Add {
			if b := im.Brokers[s.ID]; b.Active() && b.Epoch == s.Epoch && slices.Contains(p.Replicas, s.ID) && !slices.Contains(p.ISR, s.ID) {
				p.ISR, p.ELR = append(slices.Clip(p.ISR), s.ID), without(p.ELR, s.ID)
			}
		}
	}
}
