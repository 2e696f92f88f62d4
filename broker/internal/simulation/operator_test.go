package simulation

import (
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/settings"
)

func (w *world) someBrokers(count int) []int32 {
	ids := w.image().BrokerIDs()
	w.random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids[:count]
}

func (w *world) someCopies() int { return min(oneOf(w, 1, 2, 2, 3, 3, 3, 3, 4, 5), len(w.nodes)) }

// create makes a topic, unless the brokers that it draws are all down.
func (w *world) create(name string, partitions int) {
	c, copies := &metadata.CreateTopic{Name: name, ID: w.newID()}, w.someCopies()
	for range partitions {
		c.Replicas = append(c.Replicas, w.someBrokers(copies))
	}
	if w.chance(0.3) {
		c.Configs = map[string]string{"min.insync.replicas": oneOf(w, "1", "2", "3")}
	}
	known := len(w.ledgers)
	w.commitAndSpread(metadata.Command{CreateTopic: c})
	for _, l := range w.ledgers[known:] {
		w.addClients(l)
	}
}

func (w *world) recreate(*node, *ledger) {
	if !w.chance(0.3) {
		return
	}
	w.note("delete and create the passing topic")
	if t := w.image().Topics["passing"]; t != nil {
		w.commitAndSpread(metadata.Command{DeleteTopic: &metadata.DeleteTopic{ID: t.ID}})
	}
	w.create("passing", 1)
}

func (w *world) move(n *node, l *ledger) {
	to := metadata.Assignment{Partition: l.id}
	if l.state.Move == nil || w.chance(0.5) {
		to.Replicas = w.someBrokers(w.someCopies())
	}
	w.propose(n, metadata.Command{MoveReplicas: &metadata.MoveReplicas{Moves: []metadata.Assignment{to}}})
}

func (w *world) elect(n *node, l *ledger) {
	c := &metadata.ElectLeaders{Partitions: []metadata.PartitionID{l.id}, Unclean: w.unclean && w.chance(0.5)}
	w.propose(n, metadata.Command{ElectLeaders: c})
}

func (w *world) someDefaults() metadata.Command {
	return metadata.Command{SetDefaults: &metadata.Defaults{MinISR: oneOf(w, 0, 0, 1, 2, 2, 3), UncleanElection: w.unclean && w.chance(0.7)}}
}

func (w *world) setDefaults(n *node, _ *ledger) { w.propose(n, w.someDefaults()) }

// expire runs retention on every replica, with each batch as a segment. Retention outlasts any
// producer's retries, so a batch that may yet be sent again counts as young.
func (w *world) expire(_ *node, l *ledger) {
	for _, r := range l.replicas {
		if r == nil || r.log == nil || w.chance(0.2) {
			continue
		}
		var segments []partition.Segment
		for _, s := range r.disk().slots {
			segment := partition.Segment{BaseOffset: s.base, EndOffset: s.end}
			if s.sent.producer != noProducer && (!s.sent.acked || s.sent.underWay > 0) {
				segment.LatestMs = w.now.UnixMilli()
			}
			segments = append(segments, segment)
		}
		if count := r.log.Expired(segments, &settings.Topic{RetentionMs: 1, RetentionBytes: -1}, w.now.UnixMilli()); count > 0 {
			r.trim(oneOf(w, count, 1+w.random.IntN(count)))
			w.note("trim", r, r.log.Start())
		}
	}
}

// rescue is the operator's last resort, for partitions whose eligible copies were all destroyed.
func (w *world) rescue() {
	for l := range w.live {
		if l.stranded && len(l.state.Eligible()) == 0 {
			w.commitAndSpread(metadata.Command{ElectLeaders: &metadata.ElectLeaders{Partitions: []metadata.PartitionID{l.id}, Unclean: true}})
		}
	}
}
