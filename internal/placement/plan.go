package placement

import "slices"

// Partition is one that exists. The planning functions take every partition of the cluster, and return the replicas
// that each should have, in the same order.
type Partition struct {
	Topic    string
	Replicas []int32
}

// Resize gives partition i copies[i] replicas, and drops those on brokers that are not listed: so it changes
// replication factors, and drains a broker that is left out. It copies no more than it must, and does not touch a
// partition that needs no change. The caller has checked that 1 <= copies[i] <= len(brokers).
func Resize(brokers []Broker, partitions []Partition, copies []int) [][]int32 {
	l, all := load(brokers, partitions)
	for i, p := range all {
		l.set(p, slices.DeleteFunc(slices.Clone(p.replicas), func(b int) bool { return b == stranger }))
		l.shrink(p, copies[i])
	}
	for i, p := range all {
		if len(p.replicas) == 0 {
			l.set(p, []int{l.bestLeader(p.topic)})
		}
		l.grow(p, copies[i])
	}
	resized := changed(all)
	l.levelReplicas(resized, 1, func(p *partition, i, b int) bool {
		return !slices.Contains(p.before, p.replicas[i]) || slices.Contains(p.before, b)
	})
	l.levelLeaders(resized)
	l.spreadSeconds(resized)
	return l.result(all)
}

// Rebalance evens out replicas and leaders, and spreads replicas over the racks, with few moves. The brokers must
// include all that hold a replica.
func Rebalance(brokers []Broker, partitions []Partition) [][]int32 {
	l, all := load(brokers, partitions)
	return l.rebalance(all, func(*partition, int, int) bool { return true })
}

// Fill is Rebalance, with data moving only onto the broker of the given id.
func Fill(brokers []Broker, partitions []Partition, id int32) [][]int32 {
	l, all := load(brokers, partitions)
	onto := l.indexes([]int32{id})[0]
	return l.rebalance(all, func(_ *partition, _, b int) bool { return b == onto })
}

func (l *layout) rebalance(all []*partition, may permit) [][]int32 {
	l.levelGently(all, may)
	l.levelLeaders(all)
	l.spreadSeconds(changed(all))
	return l.result(all)
}

func load(brokers []Broker, partitions []Partition) (*layout, []*partition) {
	l := newLayout(brokers)
	topics := map[string]*tally{}
	all := make([]*partition, len(partitions))
	for i, p := range partitions {
		if topics[p.Topic] == nil {
			topics[p.Topic] = l.newTally()
		}
		all[i] = &partition{topic: topics[p.Topic], before: l.indexes(p.Replicas)}
		l.set(all[i], all[i].before)
	}
	return l, all
}

func changed(partitions []*partition) []*partition {
	return slices.DeleteFunc(slices.Clone(partitions), func(p *partition) bool { return slices.Equal(p.replicas, p.before) })
}

// shrink drops p's least useful replicas until it has no more than so many copies.
func (l *layout) shrink(p *partition, copies int) {
	for len(p.replicas) > copies {
		i := cheapest(0, len(p.replicas), func(i int) (cost, bool) {
			b := p.replicas[i]
			return cost{-l.down(b), -l.rackmates(p.replicas, i, b), -p.topic.replicas[b], -l.cluster.replicas[b], -i}, true
		})
		l.set(p, slices.Delete(slices.Clone(p.replicas), i, i+1))
	}
}
