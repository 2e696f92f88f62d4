package pipelines

import (
	"testing"

	"github.com/millrace/millrace/pipelines/component"
)

type forgetter struct {
	component.Journal
	latest component.Resumption
}

func (f *forgetter) Forget(r component.Resumption) { f.latest = r }

func TestAChannelForgetsAnUnknownStreamOnlyWhenEverySourceHasToldItsCursor(t *testing.T) {
	ledger := new(forgetter)
	lane := &exactLane{sources: 2, ledger: ledger, saved: map[string]component.Resumption{}}
	save := func(source string, offset int64) {
		lane.note(source, func(stream string) (int64, bool) { return offset, stream == source })
	}
	expect := func(stream string, wantFrom int64, wantKnown bool) {
		t.Helper()
		if from, known := ledger.latest(stream); from != wantFrom || known != wantKnown {
			t.Errorf("stream %s resumes at %d, known %t; want %d, %t", stream, from, known, wantFrom, wantKnown)
		}
	}
	save("a", 5)
	save("a", 7)
	expect("a", 7, true)
	expect("b", 0, true)
	save("b", 3)
	expect("a", 7, true)
	expect("b", 3, true)
	expect("finished", 0, false)
}
