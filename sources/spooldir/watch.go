package spooldir

import (
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/fsnotify/fsnotify"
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

func (w *watcher) start(f filter, log *slog.Logger) {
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

// forScan returns the function that watches each folder of one scan.
func (w *watcher) forScan() func(fullPath string) {
	folders := 0
	return func(fullPath string) {
		if folders++; w.notifier != nil && folders <= maxWatchedFolders {
			_ = w.notifier.Add(fullPath)
		}
	}
}

func (w *watcher) stop() {
	if w.notifier != nil {
		_ = w.notifier.Close()
		w.relay.Wait()
	}
}

// signal wakes the receiver of a channel with room for one, without waiting.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
