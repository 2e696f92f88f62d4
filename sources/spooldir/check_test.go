package spooldir

import (
	"strings"
	"testing"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

func (s *spool) checked() string {
	var c sourcetest.Checker
	s.Check(&c)
	return c.String()
}

func TestAGlobThatLooksLikeARegexIsWarnedOf(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	for glob, want := range map[string]int{
		`^.*\.tmp$`: 2, `.*tmp`: 2, `a\d`: 2, `[0-9]+`: 2, `*.(log|txt)`: 2, `^$`: 2,
		"*.*": 0, "app.*.log": 0, "app-[0-9].{log,txt}": 0, "~$*": 0, "* (1).log": 0, "c++*": 0,
	} {
		s.Include, s.Ignore = []string{glob}, []string{glob}
		if got := s.checked(); strings.Count(got, "ignore_regex") != want {
			t.Errorf("%s gave %q", glob, got)
		}
	}
}

func TestADirThatIsNoFolderIsWarnedOf(t *testing.T) {
	t.Parallel()
	for dir, want := range map[string]string{"missing": "missing does not exist", "~/logs": "~ is not expanded", "a.log": "is not a folder"} {
		s := newSpool(t)
		s.put("a.log", "")
		s.Dir = component.Path(s.path(dir))
		if got := s.checked(); !strings.Contains(got, "warning dir") || !strings.Contains(got, want) {
			t.Errorf("%s gave %q", dir, got)
		}
	}
}

func TestPipelineFilesAreLeftAloneUnlessAskedFor(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.put("pipeline.hcl", "source\n")
	s.put("a.log", "a\n")
	if got := s.checked(); !strings.Contains(got, "warning dir: the folder holds pipeline.hcl") {
		t.Errorf("got %q", got)
	}
	s.once().want("a")
	s.wantNames("a.log.COMPLETED", "pipeline.hcl")
	s.Include = []string{"*.hcl"}
	if got := s.checked(); strings.Contains(got, "warning") {
		t.Errorf("got %q", got)
	}
	s.once().want("source")
}
