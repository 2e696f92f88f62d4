package storage_test

import (
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/broker/internal/batchtest"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
)

// transacted is a log of one record or marker for each offset, beside a list of them.
type transacted struct {
	*compacted
	history []happening // by offset
	cleaned bool        // compaction has been at it
}

type happening struct {
	producer int64  // -1 outside any transaction
	pair     string // as for batchtest.Keyed; empty for a marker
	commit   bool
}

func (x *transacted) store(h happening) {
	b := records.Marker{ProducerID: h.producer, Commit: h.commit}.Batch(x.nowMs)
	if h.pair != "" {
		batch := batchtest.Keyed(x.nowMs, h.pair)
		if h.producer >= 0 {
			batch = batch.InTransaction(h.producer, 0, 0)
		}
		b = batch.Bytes()
	}
	if _, ok := x.log.Active(); !ok {
		x.must(x.log.Roll())
	}
	b.Stamp(x.state.End(), 0)
	x.must(x.log.Append(b, x.nowMs))
	x.history, x.written = append(x.history, h), append(x.written, nil)
}

// markerOf returns the offset of the marker for a record in a transaction, or one beyond all.
func (x *transacted) markerOf(offset int) int64 {
	for i := offset; i < len(x.history); i++ {
		if h := x.history[i]; h.producer == x.history[offset].producer && h.pair == "" {
			return int64(i)
		}
	}
	return math.MaxInt64
}

// expected returns the stable offset at a high watermark, and the offsets below that which consumers get.
func (x *transacted) expected(highWatermark int64) (stable int64, visible []int64) {
	for i, h := range x.history[:highWatermark] {
		switch marker := x.markerOf(i); {
		case h.producer >= 0 && marker >= highWatermark:
			return int64(i), visible
		case h.producer < 0 || h.pair != "" && x.history[marker].commit:
			visible = append(visible, int64(i))
		}
	}
	return highWatermark, visible
}

// consume returns the offsets that franz-go delivers from one fetch.
func (x *transacted) consume(from, to int64) (offsets []int64, err error) {
	view, part := x.log.View(to), kmsg.FetchResponseTopicPartition{}
	x.must(view.Read(from, func(b records.Batch) bool {
		part.RecordBatches = append(part.RecordBatches, b...)
		return true
	}))
	aborts, err := view.Aborts(from, to)
	for _, a := range aborts {
		part.AbortedTransactions = append(part.AbortedTransactions, kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: a.ProducerID, FirstOffset: a.FirstOffset})
	}
	decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted()}, &part, kgo.DefaultDecompressor(), nil)
	for _, r := range decoded.Records {
		offsets = append(offsets, r.Offset)
	}
	return offsets, errors.Join(err, decoded.Err)
}

func (x *transacted) table(offsets []int64) map[string]int64 {
	last := map[string]int64{}
	for _, offset := range offsets {
		key, _, live := strings.Cut(x.history[offset].pair, "=")
		if last[key] = offset; !live {
			delete(last, key)
		}
	}
	return last
}

// check consumes the log in two fetches, so that the second may begin inside a transaction.
func (x *transacted) check(split int64) {
	x.flush()
	stable, want := x.expected(x.state.HighWatermark())
	if x.state.Stable() != stable {
		x.t.Fatalf("the stable offset is %d, want %d", x.state.Stable(), stable)
	}
	first, err := x.consume(0, min(split, stable))
	x.must(err)
	second, err := x.consume(min(split, stable), stable)
	x.must(err)
	got := slices.Concat(first, second)
	unwanted := slices.ContainsFunc(got, func(offset int64) bool { return !slices.Contains(want, offset) })
	if unwanted || !x.cleaned && len(got) != len(want) || !maps.Equal(x.table(got), x.table(want)) {
		x.t.Fatalf("a consumer gets %v and %v, of %v", first, second, want)
	}
	follower := partition.New()
	for _, b := range x.batches() {
		follower.Appended(b, x.nowMs)
	}
	follower.Synced(follower.End())
	follower.Commit(follower.End())
	if want, _ := x.expected(follower.End()); follower.Stable() != want {
		x.t.Fatalf("a replica that copies the log is stable up to %d, want %d", follower.Stable(), want)
	}
}

func (x *transacted) restart() {
	highWatermark := x.state.HighWatermark()
	x.close()
	x.open()
	x.state.Commit(highWatermark)
}

func (x *transacted) step(t *rapid.T, step string) {
	switch step {
	case "write":
		for range rapid.IntRange(1, 8).Draw(t, "batches") {
			h := happening{rapid.Int64Range(-1, 2).Draw(t, "producer"), rapid.SampledFrom([]string{"a=1", "a", "b=2", "c=3", "", ""}).Draw(t, "pair"), rapid.Bool().Draw(t, "commit")}
			if h.producer >= 0 || h.pair != "" {
				x.store(h)
			}
		}
	case "roll":
		x.roll()
	case "checkpoint":
		f := x.log.BeginFlush(1)
		x.must(f.Sync())
		f.Checkpoint()
	case "commit":
		x.state.Commit(x.state.End() - rapid.Int64Range(0, 3).Draw(t, "uncommitted"))
	case "compact":
		x.nowMs += 60
		x.cleaned = x.state.End() > 0 && x.compactOnce() || x.cleaned
	case "restart":
		x.restart()
	case "truncate":
		end := rapid.Int64Range(x.state.HighWatermark(), x.state.End()).Draw(t, "end")
		highWatermark := x.state.HighWatermark()
		x.must(x.log.Truncate(end))
		x.open()
		x.state.Commit(highWatermark)
		x.history = x.history[:end]
	}
}

func TestReadCommittedSeesOnlyAndAllThatIsCommittedThroughCutsRestartsAndCompaction(t *testing.T) {
	root := t.TempDir()
	steps := rapid.SampledFrom(strings.Fields("write write write write roll roll checkpoint commit commit compact compact restart truncate"))
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		if err != nil {
			t.Fatal(err)
		}
		x := &transacted{compacted: newCompacted(t, filepath.Join(dir, "log"))}
		defer func() { x.must(errors.Join(x.log.Close(), os.RemoveAll(dir))) }()
		x.keysBytes = rapid.SampledFrom([]int64{1 << 20, 100}).Draw(t, "memory")
		x.topic.SegmentBytes = rapid.SampledFrom([]int64{1 << 20, 200}).Draw(t, "segment.bytes")
		for _, step := range rapid.SliceOfN(steps, 10, 16).Draw(t, "steps") {
			x.step(t, step)
			x.check(rapid.Int64Range(0, x.state.End()).Draw(t, "split"))
		}
	})
}

func newTransacted(t *testing.T, history ...happening) *transacted {
	x := &transacted{compacted: newCompacted(t, filepath.Join(t.TempDir(), "log"))}
	t.Cleanup(func() { x.close() })
	x.topic.SegmentBytes = 1 // none are merged
	for _, h := range history {
		x.store(h)
		x.seal()
	}
	return x
}

func (x *transacted) expectStored(want ...int64) {
	x.cleaned = true
	x.check(0)
	var got []int64
	for _, b := range x.batches() {
		if b.Count() > 0 {
			got = append(got, b.BaseOffset())
		}
	}
	if !slices.Equal(got, want) {
		x.t.Fatalf("records and markers are at %v, want %v", got, want)
	}
}

func TestAMarkerStaysAsLongAsItsRecordsAndThenForTheGraceTime(t *testing.T) {
	x := newTransacted(t,
		happening{1, "a=kept", false}, happening{2, "a=aborted", false}, happening{2, "", false}, happening{1, "", true},
		happening{3, "open=1", false}, happening{-1, "a=unstable", false})
	x.compact()
	x.expectStored(0, 2, 3, 4, 5)
	x.nowMs += x.topic.Cleanup.TombstoneMs
	x.compact()
	x.expectStored(0, 3, 4, 5)

	x.store(happening{3, "", false})
	x.seal()
	x.compact()
	x.expectStored(3, 5, 6)
	x.nowMs += x.topic.Cleanup.TombstoneMs
	x.compact()
	x.restart()
	x.expectStored(5)
}

func TestADamagedListOfAbortsIsNeverBelievedAndIsRebuilt(t *testing.T) {
	for name, spoil := range map[string]func(string) error{
		"missing": os.Remove,
		"cut":     func(path string) error { return os.Truncate(path, 30) },
		"zeroed":  func(path string) error { return os.WriteFile(path, make([]byte, 36), 0o600) },
	} {
		x := newTransacted(t, happening{1, "a=1", false}, happening{-1, "b=2", false}, happening{1, "", false})
		paths, err := filepath.Glob(filepath.Join(x.dir, "*", "aborts"))
		x.must(errors.Join(err, spoil(paths[0])))
		if _, err := x.consume(0, 3); err == nil || !x.log.MustReplay() {
			t.Fatalf("%s: the damage is not noticed: %v", name, err)
		}
		x.must(x.log.CloseToReplay())
		x.open()
		x.state.Commit(3)
		x.check(0)
	}
}
