package tail

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/millrace/millrace/sources/internal/notify"
)

const (
	// maxWatchedFolders spares the system's watches. Further folders are only polled.
	maxWatchedFolders = 4096
	// notifierPatience is how long a call may take before it is thought to wait for room among the events.
	notifierPatience = 250 * time.Millisecond
)

// watcher tells early of changes. Polling finds whatever it misses, so its failures only cost time.
// The zero watcher never tells.
type watcher struct {
	notifier *fsnotify.Watcher
	events   <-chan fsnotify.Event
	errors   chan error // holds one; more would say nothing new
	relay    sync.WaitGroup
}

func (w *watcher) start(log *slog.Logger) {
	notifier, err := fsnotify.NewBufferedWatcher(1024)
	if err != nil {
		log.Info("new lines will be found by polling alone", "error", err)
		return
	}
	w.notifier, w.events, w.errors = notifier, notifier.Events, make(chan error, 1)
	// Until an error is taken, fsnotify may hold the lock that all its methods need.
	w.relay.Go(func() {
		for err := range notifier.Errors {
			select {
			case w.errors <- err:
			default:
			}
		}
	})
}

// watch makes these the folders that are watched. It reports whether any may have changed unseen
// since it was listed, as a new one may.
func (w *watcher) watch(folders map[string]*folder) (unseen bool) {
	if w.notifier == nil {
		return false
	}
	var added bool
	dropped := w.makeRoomFor(func() { added = w.update(folders) })
	return added || dropped
}

// makeRoomFor drops events while a call is held up, and reports whether it did. On Windows, Add and
// Remove are served by the goroutine that sends the events, and their only reader is the caller.
func (w *watcher) makeRoomFor(call func()) (dropped bool) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		call()
	}()
	var backlog <-chan fsnotify.Event
	for late := time.After(notifierPatience); ; {
		select {
		case <-done:
			return dropped
		case <-late:
			backlog = w.events
		case <-backlog:
			dropped = true
		}
	}
}

func (w *watcher) update(folders map[string]*folder) (added bool) {
	watched := map[string]bool{}
	for _, location := range w.notifier.WatchList() {
		if folders[location] == nil {
			_ = w.notifier.Remove(location)
		} else {
			watched[location] = true
		}
	}
	listed := maps.Clone(watched)
	for location := range folders {
		if !watched[location] && len(watched) < maxWatchedFolders && w.notifier.Add(location) == nil {
			watched[location] = true
		}
	}
	// Add also succeeds for a folder that is watched under another name, but never lists it.
	return len(watched) > len(listed) && slices.ContainsFunc(w.notifier.WatchList(), func(location string) bool { return !listed[location] })
}

func (w *watcher) stop() {
	if w.notifier != nil {
		notify.Close(w.notifier, &w.relay)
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
