package lines

import (
	"context"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/millrace/millrace/pipelines/event"
)

func (r *rig) handOver(from *Reader, file string, wantCarried bool) *Reader {
	r.t.Helper()
	next, end, carried, err := from.HandOver(context.Background(), r.input(file, file, Position{}))
	if err != nil || carried != wantCarried || end.Offset != from.Offset() {
		r.t.Fatalf("HandOver gave %+v, %v, %v", end, carried, err)
	}
	return next
}

func TestATraceThatStraddlesARotationIsOneEvent(t *testing.T) {
	lines := strings.SplitAfter(trace, "\n")
	rest := strings.Join(lines[10:], "") + "\n"
	r := setup{rule: "java"}.rig(t)
	old := r.reader(Position{})
	r.feed(old, "before\n", strings.TrimSuffix(strings.Join(lines[:10], ""), "\n"))
	next := r.handOver(old, "new.log", true)
	r.feed(next, "\xEF\xBB\xBF", rest)
	if len(r.ends) != 1 || r.ends[0].Offset != 7 {
		t.Fatalf("while the trace is held, the positions are %+v", r.ends)
	}
	r.feed(next, "after\n")
	r.want("before", trace)
	e := r.Events()[1]
	if e.Stream != "new.log" || e.Range != (event.Range{End: int64(3 + len(rest))}) || e.Headers["file"] != "app.log" || e.Headers["offset"] != "7" {
		t.Errorf("got %+v", e)
	}
}

func TestAPartialLineThatStraddlesARotationIsOneEvent(t *testing.T) {
	r := setup{container: true, charset: "GBK"}.rig(t)
	old := r.reader(Position{})
	r.feed(old, cri("stdout", "P", "a\xD6"))
	next := r.handOver(old, "new.log", true)
	r.feed(next, cri("stderr", "F", "b"))
	r.want() // the first batch must have what was carried
	r.feed(next, cri("stdout", "F", "\xD0"))
	if r.want("b", "a中"); len(r.ends) != 1 || r.ends[0].Offset != next.Offset() {
		t.Errorf("the positions are %+v", r.ends)
	}
}

func TestACarriedEventOutlastsEmptyInputs(t *testing.T) {
	r := setup{rule: "java"}.rig(t)
	old := r.reader(Position{})
	r.feed(old, "a\n")
	last := r.handOver(r.handOver(old, "second.log", true), "third.log", true)
	wantHolds(t, last, true, false)
	r.must(last.Release(t.Context()))
	if r.want("a"); r.Events()[0].Headers["file"] != "app.log" || r.Events()[0].Stream != "third.log" || r.lastEnd() != (Position{}) {
		t.Errorf("got %+v at %+v", r.Events(), r.ends)
	}
	r.handOver(last, "fourth.log", false)
}

func TestAFullBatchDoesNotWaitForACarriedLine(t *testing.T) {
	r := setup{container: true}.rig(t)
	old := r.reader(Position{})
	r.feed(old, cri("stderr", "P", "half"))
	r.feed(r.handOver(old, "new.log", true), strings.Repeat(cri("stdout", "F", "a"), 2*batchEvents))
	if first := r.bodies()[:r.given[0][0]]; len(first) != batchEvents+1 || first[batchEvents] != "half" {
		t.Errorf("the first batch has %d events", len(first))
	}
}

// The old input is committed with the new one's first batch, so a crash just then must lose nothing.
func TestRotationAtAnyRecordLosesAndRepeatsNothing(t *testing.T) {
	text := func(rigs ...*rig) (all []byte) {
		for _, r := range rigs {
			all = append(all, strings.NewReplacer("\n", "", "\r", "").Replace(strings.Join(r.bodies(), ""))...)
		}
		slices.Sort(all)
		return all
	}
	rapid.Check(t, func(t *rapid.T) {
		s := drawSetup(t, []string{""})
		s.container = rapid.Bool().Draw(t, "container")
		before, after := drawRecords(t), drawRecords(t)
		want := text(s.rig(t).read(Position{}, slices.Concat(before, after)...))

		first, second, third := s.rig(t), s.rig(t), s.rig(t)
		old := first.reader(Position{})
		first.feed(old, before...)
		next, _, _, err := old.HandOver(t.Context(), second.input("new", "new.log", Position{}))
		first.must(err)
		for i := 0; i < len(after) && len(second.ends) == 0; i++ {
			second.feed(next, after[i])
		}
		if len(second.ends) == 0 {
			second.must(next.End(t.Context()))
		} else {
			third.read(second.lastEnd(), strings.Join(after, "")[second.lastEnd().Offset:])
		}
		if got := text(first, second, third); !slices.Equal(got, want) {
			t.Fatalf("got %q, %q and %q", first.bodies(), second.bodies(), third.bodies())
		}
	})
}
