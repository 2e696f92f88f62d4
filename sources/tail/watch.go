package tail

import (
	"log/slog"

	"github.com/fsnotify/fsnotify"
)

// maxWatchedFolders spares the system's watches. Further folders are only polled.
const maxWatchedFolders = 4096

// watcher tells early of changes. Polling finds whatever it misses, so its failures only cost time.
// The zero watcher never tells.
type watcher struct {
	notifier *fsnotify.Watcher
	events   <-chan fsnotify.Event
	errors   <-chan error
}

func (w *watcher) start(log *slog.Logger) {
	notifier, err := fsnotify.NewBufferedWatcher(1024)
	if err != nil {
		log.Info("new lines will be found by polling alone", "error", err)
		return
	}
	*w = watcher{notifier, notifier.Events, notifier.Errors}
}

// watch makes these the folders that are watched. It reports whether any is new, and so may have
// changed unseen since it was listed.
func (w *watcher) watch(folders map[string]*folder) (added bool) {
	if w.notifier == nil {
		return false
	}
	watched := map[string]bool{}
	for _, location := range w.notifier.WatchList() {
		if folders[location] == nil {
			_ = w.notifier.Remove(location)
		} else {
			watched[location] = true
		}
	}
	for location := range folders {
		if !watched[location] && len(watched) < maxWatchedFolders && w.notifier.Add(location) == nil {
			watched[location], added = true, true
		}
	}
	return added
}

func (w *watcher) stop() {
	if w.notifier != nil {
		_ = w.notifier.Close()
	}
}

// onEvents acts on one event and on all that wait behind it. A write to a known file needs no scan.
func (s *source) onEvents(first fsnotify.Event) {
	written := map[*file]bool{}
	for e, left := first, len(s.watcher.events); ; e, left = <-s.watcher.events, left-1 {
		switch f := s.byLocation[e.Name]; {
		case e.Has(fsnotify.Write) && f != nil && f.stream != nil:
			written[f] = true
		case f != nil || e.Has(fsnotify.Create|fsnotify.Rename):
			s.scanSoon()
		}
		if left == 0 {
			break
		}
	}
	for f := range written {
		if s.files[f.inode] == f {
			s.refresh(f)
			s.trimHandles()
		}
	}
}
