package consumer

import (
	"testing"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

func TestWhereAPartitionThatComesBackIsRead(t *testing.T) {
	// We had committed 10, the user is done with 15, and 20 is the next to deliver.
	for name, test := range map[string]struct {
		stream                       string
		stored, wantNext, wantCommit int64
	}{
		"nobody else had it":              {"s", 10, 20, 15},
		"a commit in doubt was stored":    {"s", 12, 20, 15},
		"another member read a little":    {"s", 18, 20, noOffset},
		"another member read further":     {"s", 30, 30, noOffset},
		"an operator has reset the group": {"s", 5, 5, noOffset},
		"the offset has expired":          {"s", noOffset, 20, 15},
		"the topic was created again":     {"new", 10, sarama.OffsetOldest, noOffset},
	} {
		p := kafkaclient.Partition{Topic: "t"}
		old := &cursor{Partition: p, stream: "s", committed: at(10)}
		old.done.Store(new(at(15)))
		old.next.Store(20)
		c := &Consumer{session: &session{cursors: map[kafkaclient.Partition]*cursor{p: old}}}
		placed := c.place(p, test.stream, at(test.stored))
		commit, due := placed.uncommitted()
		if !due {
			commit = at(noOffset)
		}
		if next := placed.next.Load(); next != test.wantNext || commit.offset != test.wantCommit {
			t.Errorf("%s: it reads from %d and commits %d, want %d and %d", name, next, commit.offset, test.wantNext, test.wantCommit)
		}
	}
}

func TestOnlyOurOwnOffsetInAFormerTopicIsIgnored(t *testing.T) {
	p := kafkaclient.Partition{Topic: "t"}
	layout := func(cluster string, id byte) kafkaclient.Layout {
		return kafkaclient.Layout{ClusterID: cluster, Topics: map[string]kafkaclient.Topic{"t": {ID: sarama.Uuid{id}}}}
	}
	for metadata, want := range map[string]bool{
		streamOf(layout("here", 1), p): true, streamOf(layout("here", 2), p): false,
		streamOf(layout("mirrored", 1), p): false, "": false, "another client's": false,
	} {
		if got := isOfFormerTopic(kafkaclient.Mark{Partition: p, Metadata: metadata}, layout("here", 2)); got != want {
			t.Errorf("%q gave %v", metadata, got)
		}
	}
}
