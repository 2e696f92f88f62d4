package placement

import "slices"

// evens is the cost of moving one unit of load from broker a to b, within a topic and over the cluster. It is below
// zero if that narrows a difference of more than gap. Such a move lowers a sum of squares, so a series of them ends.
func evens(topic, cluster []int, a, b, gap int) (inTopic, inCluster int) {
	inTopic, inCluster = topic[b]+1-topic[a], cluster[b]+1-cluster[a]
	if inTopic > -gap && inTopic < 0 || inTopic == 0 && inCluster > -gap {
		return 0, 0
	}
	return inTopic, inCluster
}

// improve applies step to each partition in turn, until it changes none.
func improve(partitions []*partition, step func(*partition) (changed bool)) {
	for changed := true; changed; {
		changed = false
		for _, p := range partitions {
			changed = step(p) || changed
		}
	}
}

// permit says whether p's replica at position i may move to broker b.
type permit func(p *partition, i, b int) bool

// levelReplicas moves replicas for as long as that improves the layout, leaving differences of up to gap.
func (l *layout) levelReplicas(partitions []*partition, gap int, may permit) {
	n := len(l.brokers)
	improve(partitions, func(p *partition) bool {
		move := cheapest(0, len(p.replicas)*n, func(move int) (cost, bool) {
			i, b := move/n, move%n
			if slices.Contains(p.replicas, b) || !may(p, i, b) {
				return cost{}, false
			}
			a := p.replicas[i]
			c := cost{l.down(b) - l.down(a), l.rackmates(p.replicas, i, b) - l.rackmates(p.replicas, i, a)}
			c[2], c[3] = evens(p.topic.replicas, l.cluster.replicas, a, b, gap)
			if !c.less(cost{}) {
				return c, false
			}
			c[4], c[5] = l.cluster.seconds[[2]int{p.replicas[0], b}], -i
			return c, true
		})
		if move >= 0 {
			l.set(p, replaced(p.replicas, move/n, move%n))
		}
		return move >= 0
	})
}

// levelGently closes the widest gaps first, so that a broker seldom gives away what it must then be given back.
func (l *layout) levelGently(partitions []*partition, may permit) {
	for gap := slices.Max(l.cluster.replicas); gap > 0; gap = gap * 7 / 8 {
		l.levelReplicas(partitions, gap, may)
	}
}

// levelLeaders evens out the preferred leaders by the order of replicas alone, which moves no data.
func (l *layout) levelLeaders(partitions []*partition) {
	improve(partitions, func(p *partition) bool {
		i := cheapest(1, len(p.replicas), func(i int) (cost, bool) {
			a, b := p.replicas[0], p.replicas[i]
			c := cost{l.down(b) - l.down(a)}
			c[1], c[2] = evens(p.topic.leaders, l.cluster.leaders, a, b, 1)
			return c, c.less(cost{})
		})
		if i >= 0 {
			l.set(p, swapped(p.replicas, 0, i))
		}
		return i >= 0
	})
}

// spreadSeconds orders the followers so that the partitions of a leader that fails go to different brokers.
func (l *layout) spreadSeconds(partitions []*partition) {
	for _, p := range partitions {
		replicas := p.replicas
		if len(replicas) < 3 {
			continue
		}
		l.set(p, nil)
		second := cheapest(1, len(replicas), func(i int) (cost, bool) {
			pair := [2]int{replicas[0], replicas[i]}
			return cost{l.down(replicas[i]), p.topic.seconds[pair], l.cluster.seconds[pair]}, true
		})
		l.set(p, swapped(replicas, 1, second))
	}
}
