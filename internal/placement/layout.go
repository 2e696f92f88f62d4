package placement

import (
	"cmp"
	"slices"
)

// stranger stands for a replica on a broker that is not among the brokers given.
const stranger = -1

// layout counts what each broker holds. Within the package a broker is known by its index in brokers.
type layout struct {
	brokers []Broker // in order of id
	index   map[int32]int
	cluster *tally
}

// tally counts the replicas of one topic, or of the cluster, by broker.
type tally struct {
	replicas, leaders []int
	// seconds counts partitions by their first two replicas.
	seconds map[[2]int]int
}

type partition struct {
	topic    *tally
	replicas []int
	before   []int // where the data is now; nil for a new partition
}

func newLayout(brokers []Broker) *layout {
	l := &layout{brokers: slices.Clone(brokers), index: map[int32]int{}}
	slices.SortFunc(l.brokers, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	for i, b := range l.brokers {
		l.index[b.ID] = i
	}
	l.cluster = l.newTally()
	return l
}

func (l *layout) newTally() *tally {
	n := len(l.brokers)
	return &tally{replicas: make([]int, n), leaders: make([]int, n), seconds: map[[2]int]int{}}
}

// add counts a partition n times more.
func (t *tally) add(replicas []int, n int) {
	for _, b := range replicas {
		if b != stranger {
			t.replicas[b] += n
		}
	}
	if len(replicas) > 0 && replicas[0] != stranger {
		t.leaders[replicas[0]] += n
	}
	if len(replicas) > 1 {
		t.seconds[[2]int{replicas[0], replicas[1]}] += n
	}
}

// set gives p other replicas, and keeps the tallies true.
func (l *layout) set(p *partition, replicas []int) {
	for _, t := range []*tally{p.topic, l.cluster} {
		t.add(p.replicas, -1)
		t.add(replicas, 1)
	}
	p.replicas = replicas
}

func (l *layout) indexes(ids []int32) []int {
	replicas := make([]int, len(ids))
	for i, id := range ids {
		b, ok := l.index[id]
		if !ok {
			b = stranger
		}
		replicas[i] = b
	}
	return replicas
}

func (l *layout) result(partitions []*partition) [][]int32 {
	lists := make([][]int32, len(partitions))
	for i, p := range partitions {
		lists[i] = make([]int32, len(p.replicas))
		for j, b := range p.replicas {
			lists[i][j] = l.brokers[b].ID
		}
	}
	return lists
}

// replaced returns a copy of replicas with broker b at position i.
func replaced(replicas []int, i, b int) []int {
	replicas = slices.Clone(replicas)
	replicas[i] = b
	return replicas
}

// swapped returns a copy of replicas in which positions i and j have changed places.
func swapped(replicas []int, i, j int) []int {
	return replaced(replaced(replicas, i, replicas[j]), j, replicas[i])
}
