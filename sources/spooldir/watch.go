package spooldir

import (
	"log/slog"
	"path/filepath"
	"slices"
	"sync"

	"github.com/fsnotify/fsnotify"

	"github.com/millrace/millrace/sources/internal/notify"
)

// maxWatchedFolders spares the system's watches. Further folders are only polled.
const maxWatchedFolders = 1024

// watcher tells early that the folder may have changed. Polling finds whatever it misses, so its
// failures only cost time. The zero watcher never tells.
type watcher struct {
	notifier *fsnotify.Watcher
	changed  chan struct{}
	relay    sync.WaitGroup
}

// kqueueSystems are only polled. A watch there holds every file of its folder open, the finished ones too, which
// could take all of the agent's descriptors.
var kqueueSystems = []string{"darwin", "dragonfly", "freebsd", "netbsd", "openbsd"}

func (w *watcher) start(goos string, f filter, log *slog.Logger) {
	if slices.Contains(kqueueSystems, goos) {
		return
	}
	notifier, err := fsnotify.NewWatcher()
	if err != nil {
		log.Info("new files will be found by polling alone", "error", err)
		return
	}
	w.notifier, w.changed = notifier, make(chan struct{}, 1)
	w.relay.Go(func() {
		for range notifier.Errors {
			signal(w.changed)
		}
	})
	w.relay.Go(func() {
		for e := range notifier.Events {
			name := filepath.Base(e.Name)
			if e.Has(fsnotify.Create|fsnotify.Write) && f.takesFile(name) || e.Has(fsnotify.Create) && f.takesFolder(name) {
				signal(w.changed)
			}
		}
	})
}

// forScan returns the function that watches each folder of one scan, and the one that then ends all other watches.
func (w *watcher) forScan() (enter func(fullPath string), finish func()) {
	if w.notifier == nil {
		return func(string) {}, func() {}
	}
	entered := map[string]bool{}
	enter = func(fullPath string) {
		if len(entered) < maxWatchedFolders {
			entered[fullPath] = true
			_ = w.notifier.Add(fullPath)
		}
	}
	return enter, func() {
		for _, fullPath := range w.notifier.WatchList() {
			if !entered[fullPath] {
				_ = w.notifier.Remove(fullPath)
			}
		}
	}
}

func (w *watcher) stop() {
	if w.notifier != nil {
		notify.Close(w.notifier, &w.relay)
	}
}

// signal wakes the receiver of a channel with room for one, without waiting.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
