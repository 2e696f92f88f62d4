package spooldir

import (
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"
)

// The system ends the watch of a folder that is moved, but not those of the folders in it.
func TestAFolderThatHasLeftIsNoLongerWatched(t *testing.T) {
	s := newSpool(t)
	s.Recursive = true
	s.must(os.MkdirAll(s.path("day/hour"), 0o700))
	r := s.prepare(false).source
	r.scanTimer = time.NewTimer(time.Hour)
	if r.watcher.start(runtime.GOOS, r.folder.filter, r.env.Log); r.watcher.notifier == nil {
		t.Skip("this system has no notifications to spare")
	}
	defer r.watcher.stop()
	r.scan()
	if watched := r.watcher.notifier.WatchList(); len(watched) != 3 {
		t.Fatalf("watched at first: %q", watched)
	}
	if err := os.Rename(s.path("day"), filepath.Join(t.TempDir(), "day")); err != nil {
		t.Skip(err)
	}
	r.scan()
	if watched := r.watcher.notifier.WatchList(); !slices.Equal(watched, []string{s.path(".")}) {
		t.Errorf("still watched: %q", watched)
	}
}

func TestNoFolderIsWatchedWhereThatOpensAllItsFiles(t *testing.T) {
	var w watcher
	defer w.stop()
	if w.start("darwin", filter{}, slog.New(slog.DiscardHandler)); w.notifier != nil {
		t.Error("folders are watched on macOS")
	}
}
