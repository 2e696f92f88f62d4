package placement

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// numbered returns n brokers, dealt over so many racks.
func numbered(n, racks int) []Broker {
	brokers := make([]Broker, n)
	for i := range brokers {
		brokers[i] = Broker{ID: int32(i * 3), Rack: fmt.Sprint(i % racks)}
	}
	return brokers
}

func anyBrokers(t *rapid.T) []Broker {
	brokers := numbered(rapid.IntRange(1, 9).Draw(t, "brokers"), 1)
	for i := range brokers {
		brokers[i].Rack = rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(t, "rack")
		brokers[i].Down = rapid.IntRange(0, 4).Draw(t, "down") == 4
	}
	return brokers
}

func holds(list []int32, id int32) bool { return slices.Contains(list, id) }
func leads(list []int32, id int32) bool { return list[0] == id }

// wantEven fails if the brokers' counts of the lists that match differ by more than most.
func wantEven(t rapid.TB, what string, brokers []Broker, lists [][]int32, match func([]int32, int32) bool, most int) {
	t.Helper()
	counts := make([]int, len(brokers))
	for i, b := range brokers {
		for _, list := range lists {
			if match(list, b.ID) {
				counts[i]++
			}
		}
	}
	if slices.Max(counts)-slices.Min(counts) > most {
		t.Fatalf("%s by broker: %v, want them within %d", what, counts, most)
	}
}

func wantSecondsSpread(t rapid.TB, brokers []Broker, lists [][]int32, most int) {
	t.Helper()
	for i, leader := range brokers {
		follows := func(list []int32, id int32) bool { return list[0] == leader.ID && list[1] == id }
		wantEven(t, "second replicas", slices.Delete(slices.Clone(brokers), i, i+1), lists, follows, most)
	}
}

// among returns the brokers that list names, and how many racks they are on.
func among(brokers []Broker, list []int32) (found []Broker, racks int) {
	seen := map[string]bool{}
	for _, b := range brokers {
		if holds(list, b.ID) {
			found, seen[b.Rack] = append(found, b), true
		}
	}
	return found, len(seen)
}

func upIDs(brokers []Broker) (ids []int32) {
	for _, b := range brokers {
		if !b.Down {
			ids = append(ids, b.ID)
		}
	}
	return ids
}

func TestPlaceAvoidsDownBrokersAndSharedRacks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		brokers := anyBrokers(t)
		copies, count := rapid.IntRange(1, len(brokers)).Draw(t, "copies"), rapid.IntRange(0, 40).Draw(t, "count")
		others := [][]int32{{0, 99}, {99, 3}, {}}
		lists := Place(brokers, others[:1], others, count, copies)
		if len(lists) != count {
			t.Fatalf("got %d partitions", len(lists))
		}
		up := upIDs(brokers)
		_, upRacks := among(brokers, up)
		for _, list := range lists {
			found, racks := among(brokers, list)
			switch {
			case len(found) != copies || len(list) != copies:
				t.Fatalf("%v is not %d different brokers", list, copies)
			case len(upIDs(found)) != min(copies, len(up)), len(up) > 0 && !holds(up, list[0]):
				t.Fatalf("%v prefers a broker that is down to one of %v", list, up)
			case racks < min(copies, upRacks):
				t.Fatalf("%v is on %d racks of %d", list, racks, upRacks)
			}
		}
		if again := Place(rapid.Permutation(brokers).Draw(t, "order"), others[:1], others, count, copies); !reflect.DeepEqual(again, lists) {
			t.Fatalf("the order of the brokers changed %v to %v", lists, again)
		}
	})
}

func TestPlaceEvensOutEachTopicAndTheCluster(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		racks := rapid.IntRange(1, 3).Draw(t, "racks")
		brokers := numbered(racks*rapid.IntRange(1, 9/racks).Draw(t, "brokers to a rack"), racks)
		var all [][]int32
		for range rapid.IntRange(1, 12).Draw(t, "topics") {
			copies := rapid.IntRange(1, min(4, len(brokers))).Draw(t, "copies")
			topic := Place(brokers, nil, all, rapid.IntRange(1, 30).Draw(t, "count"), copies)
			all = append(all, topic...)
			wantEven(t, "the topic's leaders", brokers, topic, leads, 1)
			wantEven(t, "the topic's replicas", brokers, topic, holds, 2)
			wantEven(t, "all leaders", brokers, all, leads, 1)
			wantEven(t, "all replicas", brokers, all, holds, 3)
		}
	})
}

func TestPlaceEvensOutPartitionsThatComeOneByOne(t *testing.T) {
	for n := 2; n <= 8; n++ {
		for copies := 2; copies <= min(n, 4); copies++ {
			for _, oneTopic := range []bool{false, true} {
				t.Run(fmt.Sprintf("%d brokers, %d copies, one topic %t", n, copies, oneTopic), func(t *testing.T) {
					brokers := numbered(n, 1)
					var topic, all [][]int32
					for range 10 * n * (n - 1) {
						all = append(all, Place(brokers, topic, all, 1, copies)...)
						if oneTopic {
							topic = all
						}
					}
					wantEven(t, "leaders", brokers, all, leads, 0)
					wantEven(t, "replicas", brokers, all, holds, 2)
					wantSecondsSpread(t, brokers, all, 4)
				})
			}
		}
	}
}

func TestPlaceSpreadsAFailover(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		brokers := numbered(rapid.IntRange(2, 9).Draw(t, "brokers"), 1)
		copies := rapid.IntRange(2, min(4, len(brokers))).Draw(t, "copies")
		uneven := Place(brokers[:2], nil, nil, rapid.IntRange(0, 20).Draw(t, "earlier"), 2)
		lists := Place(brokers, nil, uneven, rapid.IntRange(1, 600).Draw(t, "count"), copies)
		wantSecondsSpread(t, brokers, lists, 3)
		wantEven(t, "replicas", brokers, lists, holds, 1)
	})
}

func BenchmarkPlace10000(b *testing.B) {
	brokers := numbered(12, 3)
	for b.Loop() {
		Place(brokers, nil, nil, 10000, 3)
	}
}
