package storage

import (
	"errors"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/millrace/millrace/broker/internal/batchtest"
	"github.com/millrace/millrace/broker/internal/envelope"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
)

type fataler interface{ Fatalf(string, ...any) }

func must(t fataler, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// model is a log beside what it should hold.
type model struct {
	t       fataler
	dir     string
	log     *Log
	state   *partition.State
	batches []partition.Placement
}

var quiet = Options{Logger: slog.New(slog.DiscardHandler)}

func newModel(t fataler, dir string) *model {
	m := &model{t: t, dir: dir}
	m.open()
	return m
}

func (m *model) open() {
	var err error
	m.log, m.state, err = Open(m.dir, quiet, 1)
	must(m.t, err)
}

func (m *model) append(timestamp int64, bytes int) {
	if _, ok := m.log.Active(); !ok {
		m.roll()
	}
	b := records.Batch(batchtest.New(timestamp, strings.Repeat("x", bytes), "y").Bytes())
	place, _, err := m.state.Admit(b, 0)
	must(m.t, errors.Join(err, m.log.Append(b, 1)))
	m.batches = append(m.batches, place)
}

func (m *model) flush(checkpointBytes int64) {
	f := m.log.BeginFlush(checkpointBytes)
	must(m.t, f.Sync())
	f.Publish()
	f.Checkpoint()
}

func (m *model) roll() {
	m.flush(math.MaxInt64)
	must(m.t, m.log.Roll())
}

func (m *model) glob(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(m.dir, pattern))
	must(m.t, err)
	return paths
}

// expectRead checks that read yields the visible batches from the first that is wanted on.
func (m *model) expectRead(wanted func(partition.Placement) bool, read func(View, func(records.Batch) bool) error) {
	var got, want []int64
	for _, p := range m.batches {
		if p.BaseOffset >= m.log.Start() && p.EndOffset <= m.state.SyncedEnd() && wanted(p) {
			want = append(want, p.BaseOffset)
		}
	}
	must(m.t, read(m.log.View(m.state.SyncedEnd()), func(b records.Batch) bool {
		got = append(got, b.BaseOffset())
		return true
	}))
	if !slices.Equal(got, want) {
		m.t.Fatalf("read the batches at %v, want %v", got, want)
	}
}

func (m *model) expectFrom(offset int64) {
	m.expectRead(func(p partition.Placement) bool { return p.EndOffset > offset },
		func(v View, visit func(records.Batch) bool) error { return v.Read(offset, visit) })
}

func (m *model) expectSince(timestamp int64) {
	m.expectRead(func(p partition.Placement) bool { return p.MaxTimestamp >= timestamp },
		func(v View, visit func(records.Batch) bool) error { return v.ReadSince(0, timestamp, visit) })
}

// spoil removes, cuts or flips one of the files that can be rebuilt.
func (m *model) spoil(t *rapid.T) {
	paths := slices.Concat(m.glob("*/"+indexFile), m.glob("*/"+checkpointFile), m.glob("*/"+previousFile), m.glob("*/"+startFile), m.glob(endFile))
	if len(paths) == 0 {
		return
	}
	path := paths[rapid.IntRange(0, len(paths)-1).Draw(t, "file")]
	data, err := os.ReadFile(path)
	must(t, err)
	switch at := rapid.IntRange(-1, len(data)-1).Draw(t, "at"); {
	case at < 0:
		must(t, os.Remove(path))
	case rapid.Bool().Draw(t, "cut"):
		must(t, os.Truncate(path, int64(at)))
	default:
		data[at] ^= 0x10
		must(t, os.WriteFile(path, data, 0o600))
	}
}

func TestReadsMatchAModelThroughRollsRestartsAndLostIndexes(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		must(t, err)
		m := newModel(t, dir)
		defer func() { must(t, errors.Join(m.log.Close(), os.RemoveAll(dir))) }()
		for _, step := range rapid.SliceOfN(rapid.SampledFrom(strings.Fields("append append append flush checkpoint roll drop restart repair truncate reset")), 5, 20).Draw(t, "steps") {
			m.step(t, step)
			m.expectFrom(rapid.Int64Range(m.log.Start(), m.state.SyncedEnd()).Draw(t, "offset"))
			m.expectSince(rapid.Int64Range(0, 100).Draw(t, "since"))
		}
	})
}

func (m *model) step(t *rapid.T, step string) {
	switch active, _ := m.log.Active(); {
	case step == "append":
		for range 3 {
			m.append(rapid.Int64Range(0, 100).Draw(t, "timestamp"), rapid.SampledFrom([]int{pointEveryBytes, 9000, 10}).Draw(t, "bytes"))
		}
	case step == "flush":
		m.flush(math.MaxInt64)
	case step == "checkpoint":
		m.flush(1)
	case step == "roll" && active.Bytes > 0:
		m.roll()
	case step == "drop" && len(m.log.Segments()) > 1:
		must(t, errors.Join(m.log.DropOldest(), m.log.RemoveDropped()))
	case step == "repair":
		must(t, m.log.View(0).RepairIndexes(t.Context()))
	case step == "restart":
		must(t, m.log.Close())
		m.spoil(t)
		m.reopenAt(m.state.End())
	case step == "truncate":
		m.flush(math.MaxInt64)
		offset := rapid.Int64Range(m.log.Start(), m.state.End()).Draw(t, "cut")
		must(t, m.log.Truncate(offset))
		m.batches = slices.DeleteFunc(m.batches, func(p partition.Placement) bool { return p.EndOffset > offset })
		m.reopenAt(offset &^ 1) // each batch has two records
	case step == "reset":
		m.flush(math.MaxInt64)
		start := 2 * rapid.Int64Range(0, 20).Draw(t, "start")
		must(t, m.log.Reset(start, 0))
		m.batches = nil
		m.reopenAt(start)
	}
}

func (m *model) reopenAt(end int64) {
	if m.open(); m.state.End() != end || m.state.SyncedEnd() != end || len(m.log.Holes()) > 0 {
		m.t.Fatalf("the log ends at %d, want %d, and has the holes %v", m.state.End(), end, m.log.Holes())
	}
}

func TestATornWriteLeavesNoGapInOffsets(t *testing.T) {
	m := newModel(t, t.TempDir())
	m.append(0, 100)
	m.flush(math.MaxInt64)
	m.append(0, 5000)
	image := t.TempDir()
	must(t, errors.Join(os.CopyFS(image, os.DirFS(m.dir)), m.log.Close()))
	m.dir, m.batches = image, m.batches[:1]
	must(t, os.Truncate(m.glob("*/0*")[0], 3000))

	m.open()
	m.append(0, 100)
	m.flush(1)
	m.expectFrom(0)
	if got := m.batches[1].BaseOffset; got != 2 {
		t.Errorf("the next batch is at %d, want 2", got)
	}
	must(t, m.log.Close())
}

func TestLossBehindACheckpointStartsANewSegment(t *testing.T) {
	m := newModel(t, t.TempDir())
	for range 3 {
		m.append(0, pointEveryBytes)
	}
	m.flush(1)
	must(t, m.log.Close())
	// Nothing but the checkpoint is left to say that the last two batches were ever there.
	must(t, errors.Join(os.Truncate(m.glob("*/0*")[0], pointEveryBytes+500), os.Truncate(m.glob("*/format-*")[0], 0), os.Remove(m.glob(endFile)[0])))
	m.batches = m.batches[:1]

	if m.open(); !slices.Equal(m.log.Holes(), []Hole{{2, 6}}) {
		t.Errorf("the holes are %v, want one from 2 to 6", m.log.Holes())
	}
	m.append(0, 10)
	m.append(0, 10)
	must(t, m.log.Close())
	m.open()
	for offset := range int64(10) {
		m.expectFrom(offset)
	}
	if got := m.batches[1].BaseOffset; got != 6 {
		t.Errorf("the next batch is at %d, want 6", got)
	}
	must(t, m.log.Close())
}

func TestAStartScansOnlyWhatNoCheckpointCovers(t *testing.T) {
	m := newModel(t, t.TempDir())
	m.append(0, 50_000)
	m.roll()
	m.append(0, 50_000)
	m.flush(1)
	m.append(0, 10)
	must(t, m.log.Close())
	m.open()
	if m.log.uncoveredBytes > 100 || m.log.segments[0].entries != nil {
		t.Errorf("%d bytes were scanned, or the sealed segment was opened", m.log.uncoveredBytes)
	}
	must(t, m.log.Close())
}

func TestACutJustBelowTheCheckpointScansFromTheOneBefore(t *testing.T) {
	m := newModel(t, t.TempDir())
	for _, bytes := range []int{50_000, 10} {
		m.append(0, bytes)
		m.append(0, 10)
		m.flush(1)
	}
	must(t, m.log.Truncate(6))
	if m.reopenAt(6); m.log.uncoveredBytes > 100 {
		t.Errorf("%d bytes were scanned", m.log.uncoveredBytes)
	}
	must(t, m.log.Close())
}

func TestMissingSegmentsStayAHoleThroughRestarts(t *testing.T) {
	m := newModel(t, t.TempDir())
	m.append(0, 10)
	m.flush(1)
	must(t, errors.Join(m.log.Close(), os.RemoveAll(m.glob("0*")[0])))
	for range 2 {
		if m.open(); m.state.End() != 2 || len(m.log.Holes()) == 0 {
			t.Errorf("the log ends at %d, with the holes %v", m.state.End(), m.log.Holes())
		}
		must(t, m.log.Close())
	}
}

func TestAViewOfADroppedSegmentDoesNotBringItBack(t *testing.T) {
	m := newModel(t, t.TempDir())
	m.append(0, 10)
	m.roll()
	view, dropped := m.log.View(2), m.log.segments[0].dir
	must(t, m.log.DropOldest())
	readErr := view.Read(0, func(records.Batch) bool { return true })
	if _, err := os.Stat(dropped); !errors.Is(readErr, ErrRetired) || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the read returned %v, and a look at the folder %v", readErr, err)
	}
	must(t, m.log.Close())
}

func TestANewerCheckpointIsRefused(t *testing.T) {
	m := newModel(t, t.TempDir())
	m.append(0, 10)
	m.flush(1)
	must(t, m.log.Close())
	must(t, os.WriteFile(m.glob("*/" + checkpointFile)[0], envelope.Format{Magic: checkpointFormat.Magic, Version: checkpointFormat.Version + 1}.Wrap(nil), 0o600))
	if _, _, err := Open(m.dir, quiet, 1); !errors.Is(err, envelope.ErrNewer) {
		t.Fatal(err)
	}
}

func TestACutBelowDeletedRecordsDoesNotHideTheirSuccessors(t *testing.T) {
	m := newModel(t, t.TempDir())
	m.append(0, 10)
	m.append(0, 10)
	m.flush(1)
	must(t, errors.Join(m.log.DeleteBefore(3), m.log.Truncate(2)))
	m.reopenAt(2)
	m.append(0, 10)
	must(t, m.log.Close())
	if m.reopenAt(4); m.state.Earliest() != 2 || m.state.HighWatermark() != 2 {
		t.Errorf("consumers read from %d to %d, want 2 and 2", m.state.Earliest(), m.state.HighWatermark())
	}
	must(t, m.log.Close())
}
