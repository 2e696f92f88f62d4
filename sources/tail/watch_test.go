package tail

import (
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
)

func startWatcher(t *testing.T) *watcher {
	w := new(watcher)
	if w.start(slog.New(slog.DiscardHandler)); w.notifier == nil {
		t.Skip("this system has no notifications to spare")
	}
	return w
}

// On Linux, fsnotify reports a folder that was renamed and removed while it holds the lock that its methods need.
func TestAScanNeverWaitsForItsOwnNotifications(t *testing.T) {
	w, root := startWatcher(t), t.TempDir()
	done := make(chan error, 1)
	go func() {
		defer close(done)
		defer w.stop()
		for round := range 20 {
			dir := filepath.Join(root, strconv.Itoa(round))
			err := os.Mkdir(dir, 0o700)
			w.watch(map[string]*folder{root: {}, dir: {}})
			for i := 0; i < 200 && err == nil; i++ { // so that fsnotify is behind, and in the end has no room
				err = os.Mkdir(filepath.Join(dir, "x"), 0o700)
				_ = os.Remove(filepath.Join(dir, "x"))
			}
			if err == nil {
				err = os.Rename(dir, dir+".old")
			}
			if err == nil {
				err = os.Remove(dir + ".old")
			}
			if err != nil {
				done <- err
				return
			}
			for len(w.events) > 0 && round < 15 {
				<-w.events
				runtime.Gosched()
			}
		}
	}()
	select {
	case err := <-done:
		must(t, err)
	case <-time.After(10 * time.Second):
		t.Fatal("the watcher is stuck")
	}
}

func TestACallThatWaitsBehindEventsGetsThroughAndAsksForAScan(t *testing.T) {
	events := make(chan fsnotify.Event)
	w := watcher{events: events}
	if !w.makeRoomFor(func() { events <- fsnotify.Event{} }) {
		t.Error("an event was dropped unreported")
	}
}

// The link stands in for a bind mount, which the walk cannot resolve.
func TestAFolderUnderTwoNamesIsNotNewAtEveryScan(t *testing.T) {
	w, dir, alias := startWatcher(t), t.TempDir(), filepath.Join(t.TempDir(), "alias")
	defer w.stop()
	if err := os.Symlink(dir, alias); err != nil {
		t.Skip(err)
	}
	folders := map[string]*folder{dir: {}, alias: {}}
	if first, second := w.watch(folders), w.watch(folders); !first || second {
		t.Errorf("another scan is asked for: %v after the first, %v after the second", first, second)
	}
}
