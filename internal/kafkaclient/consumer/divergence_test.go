package consumer

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/kafkaclient"
)

func inEpoch(offset int64, epoch int32) []byte {
	return stored(offset, func(b *kmsg.RecordBatch) { b.PartitionLeaderEpoch = epoch })
}

func TestWhereReadingGoesOnAfterAnElection(t *testing.T) {
	t.Parallel()
	// We have read up to offset 2 in epoch 3, and the log ends at offset 3.
	const leaderEpoch = 5
	known := func(epoch int32) kafkaclient.Topic {
		return kafkaclient.Topic{ID: sarama.Uuid{1}, Leaders: []string{"leader:9092"}, Epochs: []int32{epoch}}
	}
	for name, test := range map[string]struct {
		topic    kafkaclient.Topic
		current  int32
		epochEnd *position
		want     position // after the first delivery
	}{
		"nothing was cut":              {known(leaderEpoch), leaderEpoch, &position{2, 3}, position{3, leaderEpoch}},
		"the epoch was cut":            {known(leaderEpoch), leaderEpoch, &position{1, 3}, position{1, 3}},
		"the metadata is behind":       {known(3), leaderEpoch, &position{1, 3}, position{1, 3}},
		"the epoch is gone":            {known(leaderEpoch), leaderEpoch, &position{2, 1}, at(0)},
		"the leader can't tell":        {known(leaderEpoch), leaderEpoch, new(at(-1)), position{3, leaderEpoch}},
		"the leader lacks the request": {known(leaderEpoch), leaderEpoch, nil, position{3, leaderEpoch}},
		"the topic has no id":          {kafkaclient.Topic{}, leaderEpoch, &position{1, 3}, position{3, leaderEpoch}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			last := stored(2, func(b *kmsg.RecordBatch) { b.PartitionLeaderEpoch = test.current })
			l := &leader{logs: [][][]byte{{stored(0, nil), stored(1, nil), last}}, from: position{2, 3}, epochEnd: test.epochEnd}
			l.adjust = func(_ *kmsg.FetchRequest, asked kmsg.FetchRequestTopicPartition, out *kmsg.FetchResponseTopicPartition) {
				if asked.CurrentLeaderEpoch >= 0 && asked.CurrentLeaderEpoch < test.current {
					out.ErrorCode = int16(sarama.ErrFencedLeaderEpoch)
				}
			}
			select {
			case d := <-l.start(t, test.topic).deliveries:
				if got := d.position(d.Next); got != test.want || (d.Jump != nil) != (test.want.offset < 2) {
					t.Errorf("it goes to %v with the jump %v, want %v", got, d.Jump, test.want)
				}
			case <-time.After(patience):
				t.Fatal("nothing is delivered")
			}
		})
	}
}

func TestALostEpochIsReadAgainFromWhereItBegan(t *testing.T) {
	t.Parallel()
	// The first leader comes back, with a record at offset 1 that the second never had.
	l := &leader{logs: [][][]byte{{inEpoch(0, 1), inEpoch(1, 2)}}, from: at(0), epochEnd: &position{2, 1}}
	l.adjust = func(_ *kmsg.FetchRequest, asked kmsg.FetchRequestTopicPartition, out *kmsg.FetchResponseTopicPartition) {
		if asked.FetchOffset == 2 && asked.CurrentLeaderEpoch == 2 {
			l.logs[0][1] = inEpoch(1, 1)
			out.ErrorCode = int16(sarama.ErrFencedLeaderEpoch)
		}
	}
	user := l.start(t, kafkaclient.Topic{ID: sarama.Uuid{1}, Epochs: []int32{2}})
	user.expectRecords(2)
	select {
	case d := <-user.deliveries:
		if d.Jump == nil || *d.Jump != (Jump{2, 1}) {
			t.Errorf("the jump is %v", d.Jump)
		}
	case <-time.After(patience):
		t.Fatal("nothing is delivered")
	}
}

func TestAnOffsetWithinAnAnswerHasTheEpochBeforeIt(t *testing.T) {
	block := &sarama.FetchResponseBlock{}
	for offset, epoch := range []int32{1, 1, 4} {
		block.RecordsSet = append(block.RecordsSet, &sarama.Records{RecordBatch: &sarama.RecordBatch{FirstOffset: int64(offset), PartitionLeaderEpoch: epoch}})
	}
	d := &Delivery{epochEnds: epochEnds(block)}
	for _, want := range []position{{1, 1}, {2, 1}, {3, 4}, at(4)} {
		if got := d.position(want.offset); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestAnotherClientsEpochIsNotTrusted(t *testing.T) {
	var layout kafkaclient.Layout
	for metadata, want := range map[string]position{streamOf(layout, kafkaclient.Partition{}): {7, 0}, "": at(7)} {
		if got := storedPosition(kafkaclient.Mark{Offset: 7, Epoch: new(int32(0)), Metadata: metadata}, layout); got != want {
			t.Errorf("%q gave %v", metadata, got)
		}
	}
}

func TestChecksUnderOutdatedMetadataShareAConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const records = 50
		l := &leader{logs: [][][]byte{{}}, from: at(0), epochEnd: &position{records, 2}}
		for offset := range int64(records) {
			l.put(0, offset, inEpoch(offset, 2))
		}
		l.adjust = func(_ *kmsg.FetchRequest, asked kmsg.FetchRequestTopicPartition, out *kmsg.FetchResponseTopicPartition) {
			if out.RecordBatches = inEpoch(asked.FetchOffset, 2); asked.CurrentLeaderEpoch == 1 {
				out.ErrorCode = int16(sarama.ErrFencedLeaderEpoch)
			}
		}
		l.start(t, kafkaclient.Topic{ID: sarama.Uuid{1}, Epochs: []int32{1}}).expectRecords(records - 1)
		if got := l.connections.Load(); got != 2 {
			t.Errorf("it took %d connections", got)
		}
	})
}

func TestAnEpochThatWasCleanedAwayIsNoCut(t *testing.T) {
	t.Parallel()
	for name, code := range map[string]sarama.KError{"compacted": sarama.ErrNoError, "trimmed too": sarama.ErrOffsetOutOfRange} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := &leader{logs: [][][]byte{{inEpoch(0, 1), nil, inEpoch(2, 5)}}, from: position{2, 3}, epochEnd: &position{2, 1}}
			l.adjust = func(_ *kmsg.FetchRequest, asked kmsg.FetchRequestTopicPartition, out *kmsg.FetchResponseTopicPartition) {
				if asked.FetchOffset < 2 {
					out.ErrorCode = int16(code)
				}
			}
			select {
			case d := <-l.start(t, kafkaclient.Topic{ID: sarama.Uuid{1}, Leaders: []string{"leader:9092"}, Epochs: []int32{5}}).deliveries:
				if d.Jump != nil || d.Next != 3 {
					t.Errorf("it goes to %d with the jump %v", d.Next, d.Jump)
				}
			case <-time.After(patience):
				t.Fatal("nothing is delivered")
			}
		})
	}
}

func TestALeaderThatHasNotHeardOfAnElectionIsNoCut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &leader{logs: [][][]byte{{inEpoch(0, 1), inEpoch(1, 1)}}, from: position{2, 3}, epochEnd: new(at(-1))}
		user := l.start(t, kafkaclient.Topic{ID: sarama.Uuid{1}, Leaders: []string{"leader:9092"}, Epochs: []int32{1}})
		select {
		case d := <-user.deliveries:
			t.Errorf("it goes to %d with the jump %v", d.Next, d.Jump)
		case err := <-user.reports:
			if !strings.Contains(err.Error(), "leads in epoch 1, but records of epoch 3") {
				t.Errorf("the report is %v", err)
			}
		}
	})
}
