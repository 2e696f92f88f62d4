package records

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/batchtest"
)

// consumed returns b's records as franz-go reads them, and where it goes on.
func consumed(t *testing.T, b Batch) string {
	part, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: b}, kgo.DefaultDecompressor(), nil)
	if part.Err != nil {
		t.Fatal(part.Err)
	}
	var text strings.Builder
	for _, r := range part.Records {
		fmt.Fprintf(&text, "%d %s=%d bytes at %d of %s, ", r.Offset, r.Key, len(r.Value), r.Timestamp.UnixMilli(), r.Headers[0].Value)
	}
	return fmt.Sprint(text.String(), "then ", next)
}

func TestAFilteredBatchKeepsItsCodecOffsetsTimesAndHeaders(t *testing.T) {
	var w Rewriter
	for name, c := range compressors {
		b := Batch(c.apply(batchtest.Keyed(1000, "a=1", "b="+strings.Repeat("x", 100_000), "c", "d=4").From(7, 1, 20)).Bytes())
		b.Stamp(50, 3)
		got, changed, err := w.Filter(b, func(r Record) bool { return r.Offset == 51 || r.Tombstone }, 1e12)
		if err != nil || !changed {
			t.Fatal(name, changed, err)
		}
		if text := consumed(t, got); text != "51 b=100000 bytes at 1001 of b, 52 c=0 bytes at 1002 of c, then 54" {
			t.Errorf("%s: read %s", name, text)
		}
		header := fmt.Sprint(got.Codec(), got.MaxTimestamp(), got.DeleteHorizon(), got.ProducerID(), got.BaseSequence(), got.LeaderEpoch())
		if want := fmt.Sprint(c.codec, 1002, int64(1e12), 7, 20, 3); header != want {
			t.Errorf("%s: the header has %s, want %s", name, header, want)
		}
		if _, changed, err := new(Rewriter).Filter(got, func(Record) bool { return true }, 2e12); changed || err != nil {
			t.Errorf("%s: a second pass changes it: %v", name, err)
		}
		if got, _, err = w.Filter(b, func(Record) bool { return false }, 1e12); err != nil || len(got) != HeaderBytes || consumed(t, got) != "then 54" {
			t.Errorf("%s: without records it has %d bytes: %v", name, len(got), err)
		}
	}
}

func TestAFilteredBatchKeepsTheBrokersTime(t *testing.T) {
	b := Batch(batchtest.Keyed(1000, "a=1", "b").Bytes())
	b.setMaxTimestamp(5000, appendTimeBit)
	got, _, err := new(Rewriter).Filter(b, func(r Record) bool { return r.Tombstone }, 9000)
	if text := consumed(t, got); err != nil || text != "1 b=0 bytes at 5000 of b, then 2" {
		t.Errorf("read %s: %v", text, err)
	}
	if offset, timestamp, err := NewInspector().FirstAtOrAfter(got, 0, 0); offset != 1 || timestamp != 5000 || err != nil {
		t.Errorf("found offset %d at %d: %v", offset, timestamp, err)
	}
}
