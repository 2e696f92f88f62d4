// Package placement decides which brokers hold the replicas of partitions. A list of replicas begins with the
// preferred leader, and the second takes over when that one fails.
//
// In order of weight, it avoids brokers that are down, spreads a partition over the racks, evens out each topic,
// evens out the cluster, and spreads each leader's second replicas over the other brokers. Brokers without a rack
// count as one rack. The results depend on the arguments alone, not on the order of the brokers, and no argument is
// changed.
package placement

// Broker is a member of the cluster that may hold replicas.
type Broker struct {
	ID   int32
	Rack string
	// Down brokers get replicas only when there are not enough others, and never lead while another can.
	Down bool
}

// Place returns the replicas of count new partitions of one topic. topic holds the replicas of its present
// partitions, and all those of every partition in the cluster, the topic's included. The caller has checked that
// 1 <= copies <= len(brokers).
func Place(brokers []Broker, topic, all [][]int32, count, copies int) [][]int32 {
	l := newLayout(brokers)
	t := l.newTally()
	for _, ids := range all {
		l.cluster.add(l.indexes(ids), 1)
	}
	for _, ids := range topic {
		t.add(l.indexes(ids), 1)
	}

	// Leaders come first, since a choice among the replicas of a partition could not make them even.
	partitions := make([]*partition, count)
	for i := range partitions {
		p := &partition{topic: t}
		l.set(p, []int{l.bestLeader(t)})
		partitions[i] = p
	}
	for _, p := range partitions {
		l.grow(p, copies)
	}
	l.levelReplicas(partitions, 1, func(_ *partition, i, _ int) bool { return i > 0 })
	l.spreadSeconds(partitions)
	return l.result(partitions)
}
