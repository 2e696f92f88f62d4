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
	lane := &exactLane{ledger: ledger}
	lane.setSources([]*part[component.Source]{{name: "a"}, {name: "b"}})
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

	lane.setSources([]*part[component.Source]{{name: "a"}, {name: "c"}})
	save("b", 4)
	save("a", 8)
	expect("c", 0, true)
	save("c", 1)
	expect("a", 8, true)
	expect("b", 0, false)
}
