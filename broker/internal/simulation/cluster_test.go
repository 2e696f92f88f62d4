package simulation

import (
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
)

// maxBrokers is the highest broker id. The lowest is 1.
const maxBrokers = 5

// cluster is the brokers, and Raft as its one committed log.
type cluster struct {
	now     time.Time
	maxLag  time.Duration
	images  []*metadata.Image // after each command
	nodes   []*node
	ledgers []*ledger // of every partition that there has been
	lastID  uint64
	counts  counts

	failf func(format string, args ...any) // does not return
}

// newCluster returns brokers that are registered, and know it.
func newCluster(brokers int, maxLag time.Duration, failf func(string, ...any)) *cluster {
	c := &cluster{now: time.Unix(1e9, 0), maxLag: maxLag, images: []*metadata.Image{{}}, failf: failf}
	for id := range int32(brokers) {
		n := &node{cluster: c, id: id + 1, directory: c.newID()}
		c.nodes = append(c.nodes, n)
		c.boot(n)
	}
	return c
}

// boot starts a broker and registers it, with nothing in the way.
func (c *cluster) boot(n *node) {
	n.start()
	for n.learn(c.index()); n.epoch == 0; n.learn(c.index()) {
		c.mustCommit(n.registration())
	}
}

func (c *cluster) node(id int32) *node { return c.nodes[id-1] }

func (c *cluster) index() int { return len(c.images) - 1 }

func (c *cluster) image() *metadata.Image { return c.images[c.index()] }

func (c *cluster) count(what happening) { c.counts[what]++ }

func (c *cluster) newID() (id uuid.UUID) {
	c.lastID++
	binary.BigEndian.PutUint64(id[:], c.lastID)
	return id
}

func (c *cluster) mustCommit(command metadata.Command) {
	if err := c.commit(command); err != nil {
		c.failf("the controller refused a command: %v", err)
	}
}

func (c *cluster) commit(command metadata.Command) error {
	image, err := c.image().Apply(command, uint64(len(c.images)))
	c.images = append(c.images, image)
	if err != nil {
		c.count(commandsRefused)
		return err
	}
	if created := command.CreateTopic; created != nil {
		for i, p := range image.Topics[created.Name].Partitions {
			c.addLedger(created, int32(i), p)
		}
	}
	for l := range c.live {
		l.noteCommand(command)
	}
	return nil
}

func (c *cluster) addLedger(topic *metadata.CreateTopic, index int32, p metadata.Partition) {
	l := &ledger{cluster: c, state: p, next: map[int64]int{}}
	l.id, l.name = metadata.PartitionID{Topic: topic.ID, Index: index}, partition.Name{Topic: topic.Name, Index: index}
	for _, n := range c.nodes {
		known := c.image().Brokers[n.id]
		l.destroyed[n.id] = known.DirectoryID != n.directory
	}
	c.ledgers = append(c.ledgers, l)
}

// live yields the partitions that are not deleted.
func (c *cluster) live(yield func(*ledger) bool) {
	for _, l := range c.ledgers {
		if !l.deleted && !yield(l) {
			return
		}
	}
}

func (c *cluster) check() {
	for l := range c.live {
		l.check()
	}
}

func (c *cluster) String() string {
	var text strings.Builder
	for _, n := range c.nodes {
		b := c.image().Brokers[n.id]
		fmt.Fprintf(&text, "broker %d: up %t, epoch %d, at index %d of %d, fenced %t, stopping %t\n", n.id, n.up(), n.epoch, n.applied, c.index(), b.Fenced, b.Stopping)
	}
	for l := range c.live {
		fmt.Fprintf(&text, "%v: %s; committed up to %v\n", l, describe(l.state), l.tip())
		for id, d := range l.disks {
			if d != nil {
				fmt.Fprintf(&text, "  on %d: from %d, synced to %d, last %v, first hole %d\n", id, d.before.end, d.synced, d.last(), d.firstHole())
			}
			if r := l.replicas[id]; r != nil && r.log != nil {
				fmt.Fprintf(&text, "    high watermark %d; knows %s\n", r.log.HighWatermark(), describe(r.role.Assigned()))
			}
		}
	}
	return text.String()
}

func describe(p metadata.Partition) string {
	return fmt.Sprintf("leader %d in epoch %d/%d, replicas %v, ISR %v of at least %d, ELR %v", p.Leader, p.LeaderEpoch, p.Epoch, p.Replicas, p.ISR, p.MinISR, p.ELR)
}
