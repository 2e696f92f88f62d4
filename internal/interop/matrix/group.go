package matrix

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/agenttest"
)

// group is the consumers of a trial's topic, and what they should have done so far.
type group struct {
	*trial
	cooperative bool
	feeders     []*kgo.Client // one for each of the client's codecs
	ends        [partitions]int64
	members     []*member // those that run, oldest first
}

// rebalanceAndResume changes the members only when all is committed, so every record must be delivered
// exactly once, and to the member that owns its partition.
func (t *trial) rebalanceAndResume(cooperative bool) {
	t.createTopic()
	g := &group{trial: t, cooperative: cooperative}
	for _, codec := range t.can.Codecs {
		g.feeders = append(g.feeders, t.connect(FranzCodec(codec), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0)))
	}

	backlog := g.feed()
	g.join()
	g.expectConsumed(backlog)

	g.join()
	g.awaitBalance()
	g.expectConsumed(g.feed())

	g.leave()
	g.awaitBalance()
	g.expectConsumed(g.feed())

	g.leave()
	g.awaitBalance()
	backlog = g.feed()
	g.join()
	g.expectConsumed(backlog)
	g.leave()
}

// FranzCodec makes franz-go produce with one of Codecs.
func FranzCodec(name string) kgo.Opt {
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	return kgo.ProducerBatchCompression(codecs[slices.Index(Codecs, name)])
}

// feed appends records in each codec to each partition, and returns them. No two partitions end at
// the same offset, so that commits that are mixed up show.
func (g *group) feed() (fed [partitions][]Delivery) {
	for _, feeder := range g.feeders {
		var records []*kgo.Record
		for partition := range int32(partitions) {
			for range 5 + partition {
				offset := g.ends[partition]
				next := numbered(1000*int(partition) + int(offset))
				records = append(records, &kgo.Record{Topic: g.name, Partition: partition, Key: []byte(next.Key), Value: []byte(next.Value)})
				fed[partition] = append(fed[partition], Delivery{partition, offset, next})
				g.ends[partition]++
			}
		}
		g.must(feeder.ProduceSync(g.patiently(), records...).FirstErr())
	}
	return fed
}

// await also ends the test when a member has stopped by itself.
func (g *group) await(what string, missing func() error) {
	g.Helper()
	agenttest.WaitUntilNil(g, what, func() error {
		for _, m := range g.members {
			if m.stopped() {
				g.Fatalf("a member stopped while the test waited for %s", what)
			}
		}
		return missing()
	})
}

// expectConsumed waits until the records are delivered and committed. Each member must have got one
// whole share of them, and nothing else.
func (g *group) expectConsumed(fed [partitions][]Delivery) {
	g.Helper()
	g.await("the records", func() error {
		missing := len(slices.Concat(fed[:]...))
		for _, m := range g.members {
			missing -= m.count()
		}
		if missing > 0 {
			return fmt.Errorf("%d are missing", missing)
		}
		return nil
	})
	g.await("the commits", g.uncommitted)
	shares := g.awaitBalance()
	for _, m := range g.members {
		got := m.take()
		mine := slices.IndexFunc(shares, func(share []int32) bool { return len(got) > 0 && slices.Contains(share, got[0].Partition) })
		if mine < 0 {
			g.Fatalf("a member's %d records belong to none of the shares %v", len(got), shares)
		}
		var want []Delivery
		for _, partition := range shares[mine] {
			want = append(want, fed[partition]...)
		}
		g.must(difference(got, want))
		shares = slices.Delete(shares, mine, mine+1)
	}
}

func (g *group) uncommitted() error {
	resp, err := (&kmsg.OffsetFetchRequest{Group: g.name}).RequestWith(g.Context(), g.observer)
	if err != nil {
		return err
	}
	var committed [partitions]int64
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			committed[p.Partition] = p.Offset
		}
	}
	if committed != g.ends {
		return fmt.Errorf("the offsets are %v, want %v; error code %d", committed, g.ends, resp.ErrorCode)
	}
	return nil
}

// awaitBalance waits until the group consists of the running members, with equal shares, which it returns.
func (g *group) awaitBalance() (shares [][]int32) {
	g.Helper()
	g.await(fmt.Sprintf("a balanced group of %d", len(g.members)), func() (err error) {
		shares, err = g.shares()
		return err
	})
	return shares
}

func (g *group) shares() (shares [][]int32, err error) {
	resp, err := (&kmsg.DescribeGroupsRequest{Groups: []string{g.name}}).RequestWith(g.Context(), g.observer)
	if err != nil {
		return nil, err
	}
	described := resp.Groups[0]
	if len(g.members) == 0 && described.State == "Empty" {
		return nil, nil
	}
	if described.State != "Stable" || len(described.Members) != len(g.members) {
		return nil, fmt.Errorf("it is %q with %d members; error code %d", described.State, len(described.Members), described.ErrorCode)
	}
	if (described.Protocol == "cooperative-sticky") != g.cooperative {
		g.Fatalf("the group's assignor is %q", described.Protocol)
	}
	for _, m := range described.Members {
		var assignment kmsg.ConsumerMemberAssignment
		g.must(assignment.ReadFrom(m.MemberAssignment))
		if len(assignment.Topics) != 1 || len(assignment.Topics[0].Partitions) != partitions/len(g.members) {
			return nil, fmt.Errorf("%s has %v", m.MemberID, assignment.Topics)
		}
		shares = append(shares, slices.Sorted(slices.Values(assignment.Topics[0].Partitions)))
	}
	return shares, nil
}
