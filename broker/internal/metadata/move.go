package metadata

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// Move is a reassignment under way. Meanwhile the partition has the replicas of both sides.
type Move struct {
	From []int32 `json:"from"`
	To   []int32 `json:"to"`
}

// Adding returns the replicas that a move brings in.
func (p Partition) Adding() []int32 { return without(p.Move.To, p.Move.From...) }

// Removing returns the replicas that go when a move ends.
func (p Partition) Removing() []int32 { return without(p.Replicas, p.Move.To...) }

// MoveReplicas begins, redirects or cancels moves.
type MoveReplicas struct {
	Moves []Assignment `json:"moves"`
}

// Assignment gives a partition new replicas. Nil leads a move back to where it began.
type Assignment struct {
	Partition PartitionID `json:"partition"`
	Replicas  []int32     `json:"replicas"`
}

// CheckMove refuses replicas that a partition cannot be given.
func (im *Image) CheckMove(p Partition, replicas []int32) error {
	switch {
	case replicas != nil:
		return im.checkReplicas(replicas)
	case p.Move == nil:
		return refusal.New(kerr.NoReassignmentInProgress, "the partition is not being moved")
	}
	return nil
}

func (im *Image) moveReplicas(moves []Assignment) (err error) {
	targets := make(map[PartitionID][]int32, len(moves))
	for _, m := range moves {
		targets[m.Partition] = m.Replicas
	}
	im.editAll(func(id PartitionID, p *Partition) {
		if to, ok := targets[id]; ok && err == nil {
			if err = im.CheckMove(*p, to); err == nil {
				p.beginMove(to)
			}
		}
	})
	return err
}

// beginMove drops no replica: any of them may be the last that holds the committed records.
func (p *Partition) beginMove(to []int32) {
	from := p.Replicas
	if p.Move != nil {
		from = p.Move.From
	}
	if to == nil {
		to = from
	} else if p.isChoiceOfLeader(to) {
		p.Emptied = without(p.Emptied, to[0])
	}
	p.Emptied = slices.Concat(p.Emptied, without(to, p.Replicas...))
	p.Move, p.Replicas = &Move{from, to}, slices.Concat(to, without(p.Replicas, to...))
}

// isChoiceOfLeader reports whether a move puts one of an offline partition's copies first. The operator has
// compared them, and may know better than Emptied: a folder can come back.
func (p Partition) isChoiceOfLeader(to []int32) bool {
	if p.Move != nil && (slices.Equal(to, p.Move.To) || !slices.Contains(p.Move.From, to[0])) {
		return false // a move that is sent again, or is led to a new replica
	}
	return p.Leader == NoLeader && len(without(to, p.Replicas...)) == 0
}

// finishMove ends a move once the new replicas are in sync, and the ISR can do without the old.
func (p *Partition) finishMove(rules policy) bool {
	if p.Move == nil {
		return false
	}
	removing := p.Removing()
	staying := len(without(p.ISR, removing...))
	needed := max(1, min(rules.minISR(len(p.Move.To)), len(p.ISR)))
	if len(without(p.Adding(), p.ISR...)) > 0 || len(removing) > 0 && staying < needed {
		return false
	}
	for _, id := range removing {
		p.disqualify(id)
		p.LeaderEpoch++ // it deletes its copy, so the leader must forget how far it had come
	}
	p.Replicas, p.Emptied, p.Move = p.Move.To, without(p.Emptied, removing...), nil
	return true
}
