package placement

import "slices"

// cost ranks a choice. The lower is better, and an earlier element outweighs all later ones.
type cost [6]int

func (c cost) less(other cost) bool { return slices.Compare(c[:], other[:]) < 0 }

// cheapest returns the first i in [from, to) of the lowest cost, or -1 if price rules them all out.
func cheapest(from, to int, price func(i int) (c cost, allowed bool)) int {
	best, lowest := -1, cost{}
	for i := from; i < to; i++ {
		if c, allowed := price(i); allowed && (best < 0 || c.less(lowest)) {
			best, lowest = i, c
		}
	}
	return best
}

func (l *layout) down(b int) int {
	if l.brokers[b].Down {
		return 1
	}
	return 0
}

// rackmates counts the replicas on b's rack, leaving out the one at position skip.
func (l *layout) rackmates(replicas []int, skip, b int) int {
	n := 0
	for i, r := range replicas {
		if i != skip && r != stranger && l.brokers[r].Rack == l.brokers[b].Rack {
			n++
		}
	}
	return n
}

// bestLeader picks the leader of a new partition of topic t.
func (l *layout) bestLeader(t *tally) int {
	return cheapest(0, len(l.brokers), func(b int) (cost, bool) {
		turn := (b + l.cluster.leaders[b]) % len(l.brokers) // or the same leader would get each round's last followers
		return cost{l.down(b), t.leaders[b], l.cluster.leaders[b], t.replicas[b], l.cluster.replicas[b], turn}, true
	})
}

// bestReplica picks a broker that p lacks for position i, which is vacant or just past the end. Even counts weigh
// less than new pairs here, or every round of a large topic would repeat the same ones; levelReplicas mends them.
func (l *layout) bestReplica(p *partition, i int) int {
	return cheapest(0, len(l.brokers), func(b int) (cost, bool) {
		pair := [2]int{p.replicas[0], b}
		c := cost{
			l.down(b), l.rackmates(p.replicas, i, b),
			p.topic.replicas[b], p.topic.seconds[pair], l.cluster.seconds[pair], l.cluster.replicas[b],
		}
		if i == 1 {
			c[2], c[3] = c[3], c[2] // for the second replica, the pair comes first
		}
		return c, !slices.Contains(p.replicas, b)
	})
}

// grow adds replicas to p until it has so many copies.
func (l *layout) grow(p *partition, copies int) {
	for len(p.replicas) < copies {
		l.set(p, append(slices.Clone(p.replicas), l.bestReplica(p, len(p.replicas))))
	}
}
