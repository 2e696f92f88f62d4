package spooldir

import (
	"os"
	"slices"
	"testing"

	"github.com/millrace/millrace/internal/optional"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

func (r *run) waitForFiles(want ...optional.FileProgress) {
	r.spool.t.Helper()
	r.spool.waitFor("the files' progress", func() bool { return slices.Equal(r.source.Files(), want) })
}

func TestFilesFollowAFileUntilItIsFinished(t *testing.T) {
	s := newSpool(t)
	s.put("a.log", "one\ntwo\n")
	r := s.startHeld()
	r.waitForFiles(optional.FileProgress{Path: s.path("a.log"), Written: 8, Read: 8})
	r.Release()
	r.waitForFiles(optional.FileProgress{Path: s.path("a.log"), Written: 8, Read: 8, Acknowledged: 8, State: "finished"})
}

type withStateDir struct{ *spool }

func (w withStateDir) Open(env component.Env) (component.Source, error) {
	env.StateDir = w.stateDir()
	return w.settings.Open(env)
}

func TestFilesShowALossWhileTheChannelIsFull(t *testing.T) {
	s := newSpool(t)
	running := sourcetest.Start(t, withStateDir{s})
	r := &run{spool: s, source: running.Source.(*source)}
	running.Fill()
	s.put("a.log", "one\n")
	s.put("b.log", "three\n")
	stuck := optional.FileProgress{Path: s.path("a.log"), Written: 4, Read: 4}
	r.waitForFiles(stuck, optional.FileProgress{Path: s.path("b.log"), Written: 6})
	s.must(os.Remove(s.path("b.log")))
	r.waitForFiles(stuck, optional.FileProgress{Path: s.path("b.log"), Written: 6, Lost: 6, State: "gone"})
}
