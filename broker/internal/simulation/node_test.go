package simulation

import (
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/replication"
)

// node is a broker's machine.
type node struct {
	*cluster
	id         int32
	directory  uuid.UUID
	lost       []metadata.PartitionID // until a registration has said so
	unwritable bool

	// These belong to one start.
	incarnation uuid.UUID // uuid.Nil while it is down
	epoch       int64     // 0 until it has seen its registration
	applied     int       // the index of its image
	refusals    partition.Refusals
	machine     // a world's own
}

func (n *node) up() bool { return n.incarnation != uuid.Nil }

func (n *node) view() *metadata.Image { return n.images[n.applied] }

func (n *node) session() metadata.Session { return metadata.Session{ID: n.id, Epoch: n.epoch} }

// running yields the broker's replicas.
func (n *node) running(yield func(*replica) bool) {
	for _, l := range n.ledgers {
		if r := l.replicas[n.id]; r != nil && !yield(r) {
			return
		}
	}
}

func (n *node) start() {
	n.incarnation, n.refusals = n.newID(), partition.Refusals{}
}

// crash keeps of each log what is synced, and as many offsets more as survive says.
func (n *node) crash(survive func(unsynced int64) int64) {
	for r := range n.running {
		d := r.disk()
		end := d.last().end
		if d.cut(d.synced + survive(end-d.synced)); d.synced < end {
			n.count(tailsLost)
		}
		r.replicas[n.id] = nil
	}
	n.incarnation, n.epoch = uuid.Nil, 0
}

// wipe gives a broker that is down an empty data directory.
func (n *node) wipe() {
	n.directory = n.newID()
	for _, l := range n.ledgers {
		l.disks[n.id], l.destroyed[n.id] = nil, true
	}
}

// loseDisk takes one partition from a broker that is down.
func (n *node) loseDisk(lost *ledger) {
	n.lost, lost.disks[n.id], lost.destroyed[n.id] = append(n.lost, lost.id), nil, true
}

// registration returns the next command that a starting broker needs.
func (n *node) registration() metadata.Command {
	known := n.view().Brokers[n.id]
	if known.DirectoryID != n.directory {
		return metadata.Command{AdmitBroker: &metadata.AdmitBroker{ID: n.id, DirectoryID: n.directory, After: &known.Epoch}}
	}
	c := &metadata.RegisterBroker{ClusterID: "simulated", After: &known.Epoch, Lost: n.lost, Broker: metadata.Broker{
		ID: n.id, Incarnation: n.incarnation, DirectoryID: n.directory, Host: "host", Protocols: metadata.Versions{Min: 1, Max: 1},
	}}
	return metadata.Command{RegisterBroker: c}
}

// learn applies the image at index. The logs of new replicas are left to be opened.
func (n *node) learn(index int) {
	n.applied = index
	self := n.view().Brokers[n.id]
	if self.Incarnation != n.incarnation {
		if n.epoch != 0 {
			n.failf("broker %d lost its registration to an earlier start", n.id)
		}
		return
	}
	n.epoch, n.lost = self.Epoch, nil
	active := n.view().ActiveEpochs()
	for _, l := range n.ledgers {
		if p, ok := l.in(n.view()); ok && slices.Contains(p.Replicas, n.id) {
			n.replicaOf(l).role.Assign(p, active, n.now)
		} else {
			n.drop(l)
		}
	}
}

func (n *node) replicaOf(l *ledger) *replica {
	if l.disks[n.id] == nil {
		l.disks[n.id] = newDisk(origin, partition.New())
	}
	if l.replicas[n.id] == nil {
		l.replicas[n.id] = &replica{ledger: l, node: n, role: replication.New(n.id, n.maxLag)}
		l.replicas[n.id].role.SetUnwritable(n.unwritable)
	}
	return l.replicas[n.id]
}

func (n *node) drop(l *ledger) {
	if r := l.replicas[n.id]; r != nil {
		for _, w := range r.waiters {
			n.refuse(l, w.produce, kerr.NotLeaderForPartition)
		}
	}
	l.replicas[n.id], l.disks[n.id] = nil, nil
}

func (n *node) setUnwritable(unwritable bool) {
	n.unwritable = unwritable
	for r := range n.running {
		r.role.SetUnwritable(unwritable)
	}
}
