package cleaner

import (
	"math"
	"testing"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/settings"
)

// threeAndActive has segments of 100 bytes and ten offsets, written at 1000, 2000, 3000 and 4000.
func threeAndActive() Facts {
	f := Facts{NowMs: 5000, Stable: 40, AllInSync: true, Topic: &settings.Topic{
		SegmentBytes: 1000, RetentionMs: -1, Cleanup: settings.Cleanup{Compact: true, MaxLagMs: math.MaxInt64, MinDirtyRatio: 0.5},
	}}
	for i := range int64(4) {
		at := 1000 * (i + 1)
		f.Segments = append(f.Segments, partition.Segment{BaseOffset: 10 * i, EndOffset: 10*i + 10, Bytes: 100, BegunMs: at, StoredMs: at, LatestMs: at})
	}
	return f
}

func (f *Facts) cleanedTo(offset int64) *Facts {
	for i, s := range f.Segments {
		if s.BaseOffset < offset {
			f.Segments[i].Cleaned.End = min(s.EndOffset, offset)
		}
	}
	return f
}

func TestWhenAPassIsDue(t *testing.T) {
	type outcome struct {
		due   bool
		count int
		dirty int64
	}
	for name, test := range map[string]struct {
		change func(*Facts)
		want   outcome
	}{
		"all is new":                 {func(*Facts) {}, outcome{true, 3, 0}},
		"no segments":                {func(f *Facts) { f.Segments = nil }, outcome{}},
		"another policy":             {func(f *Facts) { f.Topic.Cleanup.Compact = false }, outcome{}},
		"one is not all committed":   {func(f *Facts) { f.Stable = 29 }, outcome{true, 2, 0}},
		"two are too young":          {func(f *Facts) { f.Topic.Cleanup.MinLagMs = 3001 }, outcome{true, 1, 0}},
		"two thirds are new":         {func(f *Facts) { f.cleanedTo(10) }, outcome{true, 3, 10}},
		"a pass ended in a segment":  {func(f *Facts) { f.cleanedTo(15) }, outcome{true, 3, 15}},
		"a third is new":             {func(f *Facts) { f.cleanedTo(20) }, outcome{false, 3, 20}},
		"and has waited its time":    {func(f *Facts) { f.cleanedTo(20).Topic.Cleanup.MaxLagMs = 2000 }, outcome{false, 3, 20}},
		"and has waited too long":    {func(f *Facts) { f.cleanedTo(20).Topic.Cleanup.MaxLagMs = 1999 }, outcome{true, 3, 20}},
		"nothing is new, at ratio 0": {func(f *Facts) { f.cleanedTo(30).Topic.Cleanup.MinDirtyRatio = 0 }, outcome{false, 3, 30}},
		"the first mark is lost":     {func(f *Facts) { f.cleanedTo(30).Segments[0].Cleaned.End = 0 }, outcome{true, 3, 0}},
		"a tombstone has time left":  {func(f *Facts) { f.cleanedTo(30).Segments[1].Cleaned.HorizonMs = 5001 }, outcome{false, 3, 30}},
		"a tombstone has expired":    {func(f *Facts) { f.cleanedTo(30).Segments[1].Cleaned.HorizonMs = 5000 }, outcome{true, 3, 30}},
		"but a replica is away":      {func(f *Facts) { f.cleanedTo(30).Segments[1].Cleaned.HorizonMs, f.AllInSync = 5000, false }, outcome{false, 3, 30}},
	} {
		f := threeAndActive()
		test.change(&f)
		if p, due := f.Plan(); (outcome{due, p.count, p.dirty}) != test.want {
			t.Errorf("%s: got %+v, want %+v", name, outcome{due, p.count, p.dirty}, test.want)
		}
	}
}

func TestTheLastSegmentEndsWhenItsRecordsAreOverdue(t *testing.T) {
	f := threeAndActive()
	if f.Topic.Cleanup.MaxLagMs = 1000; f.MustRoll() {
		t.Error("it ends early")
	}
	if f.Topic.Cleanup.MaxLagMs = 999; !f.MustRoll() {
		t.Error("it does not end")
	}
	if f.Segments[3] = (partition.Segment{BaseOffset: 30, EndOffset: 30}); f.MustRoll() {
		t.Error("an empty one ends")
	}
}

func TestWhichSegmentsAreMerged(t *testing.T) {
	for name, test := range map[string]struct {
		segmentBytes, retentionMs, mapped int64
		want                              int
	}{
		"all that fit":                  {300, -1, 30, 3},
		"not beyond segment.bytes":      {299, -1, 30, 2},
		"one that is too large":         {50, -1, 30, 1},
		"none beyond the keys":          {300, -1, 20, 2},
		"none that would delay removal": {300, 10_000, 30, 2},
	} {
		f := threeAndActive()
		f.Topic.SegmentBytes, f.Topic.RetentionMs = test.segmentBytes, test.retentionMs
		if p, _ := f.Plan(); p.groupEnd(0, test.mapped) != test.want {
			t.Errorf("%s: %d are merged, want %d", name, p.groupEnd(0, test.mapped), test.want)
		}
	}
}
