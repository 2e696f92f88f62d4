package placement

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// anyTopics places some topics of up to so many copies, and returns their replicas too.
func anyTopics(t *rapid.T, brokers []Broker, mostCopies int) (partitions []Partition, lists [][]int32) {
	for topic := range rapid.IntRange(1, 8).Draw(t, "topics") {
		count, copies := rapid.IntRange(1, 40).Draw(t, "count"), rapid.IntRange(1, mostCopies).Draw(t, "copies")
		for _, list := range Place(brokers, nil, lists, count, copies) {
			partitions, lists = append(partitions, Partition{fmt.Sprint(topic), list}), append(lists, list)
		}
	}
	return partitions, lists
}

// copied checks that each list is of the wanted number of different brokers, and returns the new replicas.
func copied(t *rapid.T, brokers []Broker, before, after [][]int32, copies []int) (onto []int32) {
	for i, list := range after {
		if found, _ := among(brokers, list); len(found) != copies[i] || len(list) != copies[i] {
			t.Fatalf("%v became %v, want %d of %v", before[i], list, copies[i], brokers)
		}
		onto = append(onto, slices.DeleteFunc(slices.Clone(list), func(id int32) bool { return holds(before[i], id) })...)
	}
	return onto
}

func lengths(lists [][]int32) (copies []int, sum int) {
	for _, list := range lists {
		copies, sum = append(copies, len(list)), sum+len(list)
	}
	return copies, sum
}

func TestDrainingCopiesOnlyWhatTheBrokerHeld(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		brokers := numbered(rapid.IntRange(2, 7).Draw(t, "brokers"), 1)
		leaving, rest := brokers[0].ID, brokers[1:]
		partitions, before := anyTopics(t, brokers, len(rest))
		copies, _ := lengths(before)
		after := Resize(rest, partitions, copies)
		held := 0
		for i := range before {
			if holds(before[i], leaving) {
				held++
			} else if !slices.Equal(before[i], after[i]) {
				t.Fatalf("%v became %v", before[i], after[i])
			}
		}
		if onto := copied(t, rest, before, after, copies); len(onto) != held {
			t.Fatalf("%d replicas are copied for the %d that left", len(onto), held)
		}
		wantEven(t, "replicas", rest, after, holds, 3+held/4)
	})
}

func TestResizeKeepsWhatItCanAndUsesTheRacks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		brokers := anyBrokers(t)
		partitions, before := anyTopics(t, brokers, len(brokers))
		want := rapid.IntRange(1, len(brokers)).Draw(t, "new copies")
		copies, lacking := slices.Repeat([]int{want}, len(before)), 0
		after := Resize(brokers, partitions, copies)
		up := upIDs(brokers)
		_, upRacks := among(brokers, up)
		for i, list := range after {
			lacking += max(0, want-len(before[i]))
			if found, racks := among(brokers, list); racks < min(want, upRacks) || len(upIDs(found)) != min(want, len(up)) {
				t.Fatalf("%v became %v, of %v", before[i], list, brokers)
			}
		}
		if onto := copied(t, brokers, before, after, copies); len(onto) != lacking {
			t.Fatalf("%d replicas are copied for the %d that were lacking", len(onto), lacking)
		}
	})
}

func TestRaisingALoneBrokersTopicSpreadsItsLeaders(t *testing.T) {
	brokers := numbered(3, 1)
	after := Resize(brokers, slices.Repeat([]Partition{{"logs", []int32{0}}}, 12), slices.Repeat([]int{3}, 12))
	wantEven(t, "leaders", brokers, after, leads, 0)
	wantSecondsSpread(t, brokers, after, 2)
}

func TestANewBrokerGetsItsShareWithFewMoves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		brokers := numbered(rapid.IntRange(2, 7).Draw(t, "brokers"), 1)
		added, old := brokers[0].ID, brokers[1:]
		partitions, before := anyTopics(t, old, min(3, len(old)))
		copies, replicas := lengths(before)
		share := replicas / len(brokers)

		filled := Fill(brokers, partitions, added)
		onto := copied(t, brokers, before, filled, copies)
		if len(onto) < share-4 || len(onto) > share+4 || slices.ContainsFunc(onto, func(id int32) bool { return id != added }) {
			t.Fatalf("Fill copies onto %v, want about %d onto %d", onto, share, added)
		}
		wantEven(t, "leaders after Fill", brokers, filled, leads, 8)

		balanced := Rebalance(brokers, partitions)
		if onto := copied(t, brokers, before, balanced, copies); len(onto) > share+share/4+8 {
			t.Fatalf("Rebalance copies %d replicas, for a share of %d", len(onto), share)
		}
		wantEven(t, "replicas", brokers, balanced, holds, 1)
		wantEven(t, "leaders", brokers, balanced, leads, 4)
	})
}

func TestRebalanceMendsRacksAndThenRests(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, racks := rapid.IntRange(3, 8).Draw(t, "brokers"), rapid.IntRange(1, 3).Draw(t, "racks")
		brokers := numbered(n, racks)
		partitions, _ := anyTopics(t, numbered(n, 1), 3)
		after := Rebalance(brokers, partitions)
		for i, list := range after {
			if _, used := among(brokers, list); used != min(racks, len(list)) {
				t.Fatalf("%v is on %d racks of %d", list, used, racks)
			}
			partitions[i].Replicas = list
		}
		if again := Rebalance(brokers, partitions); !reflect.DeepEqual(again, after) {
			t.Fatalf("a second run changed %v to %v", after, again)
		}
	})
}

func BenchmarkRebalance10000(b *testing.B) {
	brokers := numbered(12, 3)
	var partitions []Partition
	for _, list := range Place(brokers[:9], nil, nil, 10000, 3) {
		partitions = append(partitions, Partition{"logs", list})
	}
	for b.Loop() {
		Rebalance(brokers, partitions)
	}
}
