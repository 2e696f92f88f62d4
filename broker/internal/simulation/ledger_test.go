package simulation

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
)

// ledger is all that is true of one partition, which no broker knows. Its arrays go by broker id.
type ledger struct {
	*cluster
	id       metadata.PartitionID
	name     partition.Name
	state    metadata.Partition // the controller's
	deleted  bool
	disks    [maxBrokers + 1]*disk
	replicas [maxBrokers + 1]*replica

	committed []*entry      // all that has been below any high watermark
	next      map[int64]int // the ordinal that each producer must have committed next
	acks      []waiter      // the acks=all produces that succeeded
	lastNamed int64         // the highest "latest" that any leader would have named

	// The ways in which faults may outdo the protocol, and so excuse it from some checks.
	destroyed    [maxBrokers + 1]bool // the copy is gone, and the controller cannot know yet
	stranded     bool                 // the controller has counted on destroyed copies alone
	gapped       bool                 // the last copy had a hole
	uncleanEpoch int32                // of the last unclean election, or 0
}

func (l *ledger) String() string { return fmt.Sprintf("%s-%d", l.name.Topic, l.name.Index) }

func (l *ledger) in(im *metadata.Image) (metadata.Partition, bool) {
	if t := im.Topics[l.name.Topic]; t != nil && t.ID == l.id.Topic {
		return t.Partitions[l.id.Index], true
	}
	return metadata.Partition{}, false
}

func (l *ledger) tip() *entry {
	if len(l.committed) == 0 {
		return origin
	}
	return l.committed[len(l.committed)-1]
}

// clean reports whether every election has been, so that nothing committed may be lost.
func (l *ledger) clean() bool { return l.uncleanEpoch == 0 }

// hasSoundCopyBeside reports whether the partition would survive the loss of a broker's copy.
func (l *ledger) hasSoundCopyBeside(broker int32) bool {
	return slices.ContainsFunc(l.state.Eligible(), func(id int32) bool {
		return id != broker && !l.destroyed[id] && l.disks[id] != nil && l.disks[id].firstHole() < 0
	})
}

// noteCommand follows the controller, after it has applied a command.
func (l *ledger) noteCommand(c metadata.Command) {
	old := l.state
	p, ok := l.in(l.image())
	if l.state, l.deleted = p, !ok; l.deleted {
		l.count(deletions)
		return
	}
	if p.LeaderEpoch != old.LeaderEpoch && p.Leader != metadata.NoLeader {
		l.noteElection(old, c)
	}
	if p.Epoch != old.Epoch {
		l.countChange(old, c)
	}
	l.stranded = l.stranded || l.allDestroyed(old.Eligible())
	for _, n := range l.nodes {
		if l.announcesLoss(c, n.id) {
			l.destroyed[n.id] = false
		}
	}
}

func (l *ledger) allDestroyed(brokers []int32) bool {
	return len(brokers) > 0 && !slices.ContainsFunc(brokers, func(id int32) bool { return !l.destroyed[id] })
}

// announcesLoss reports whether the last command tells the controller that a broker's copy is gone.
func (l *ledger) announcesLoss(c metadata.Command, id int32) bool {
	n := l.node(id)
	admits := c.AdmitBroker != nil && c.AdmitBroker.DirectoryID == n.directory && l.images[l.index()-1].Brokers[id].DirectoryID != n.directory
	registers := c.RegisterBroker != nil && c.RegisterBroker.Broker.Incarnation == n.incarnation
	return l.destroyed[id] && (admits || registers)
}

func (l *ledger) noteElection(old metadata.Partition, c metadata.Command) {
	leader := l.state.Leader
	switch asked := l.image().Defaults.UncleanElection || c.ElectLeaders != nil && c.ElectLeaders.Unclean; {
	case c.ChangeISRs != nil && c.ChangeISRs.Changes[0].Add != nil: // its joining ended a move
		l.count(electionsFromISR)
	case !slices.Contains(old.Eligible(), leader) || l.announcesLoss(c, leader):
		if !asked {
			l.failf("%v: broker %d was elected, and may lack committed records", l, leader)
		}
		l.uncleanEpoch = l.state.LeaderEpoch
		l.count(uncleanElections)
	case slices.Contains(old.ELR, leader):
		l.count(electionsFromELR)
	case c.ElectLeaders != nil:
		l.count(preferredElections)
	case leader != old.Leader:
		l.count(electionsFromISR)
	}
}

// noteGap takes note that a leader passes over a hole.
func (l *ledger) noteGap(r *replica) {
	if eligible := r.role.Assigned().Eligible(); len(eligible) > 1 {
		l.failf("%v skips a damaged batch, though %v are eligible", r, eligible)
	}
	l.gapped = true
	l.count(gapsInLastCopy)
}

func (l *ledger) noteAck(w waiter) {
	if l.deleted {
		return
	}
	l.count(acknowledgements)
	l.acks = append(l.acks, w)
	if l.check(); l.clean() {
		l.checkAck(w, l.tip())
	}
}
