package tail

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/pace"
)

const (
	saveInterval = 500 * time.Millisecond
	// minScanGap gathers a burst of changes into one scan.
	minScanGap = 5 * time.Millisecond
)

// running counts the sources of the process, which share its descriptors.
var running atomic.Int64

// loop gives the source its clock, its wake-ups, and goroutines for what may have to wait.
type loop struct {
	*source
	batches chan outgoing
	workers sync.WaitGroup

	pollAt, earliestScanAt time.Time

	// afterSave is set while a save is under way.
	afterSave func()
	saved     chan error
	// When the last save began, when the next may, and when one that a stream waits for may.
	saveBegan, saveAt, awaitedSaveAt time.Time
}

func (s *source) Run(ctx context.Context, out component.Emitter) error {
	s.ctx = ctx
	running.Add(1)
	defer running.Add(-1)
	if !s.env.Once {
		s.watcher.start(s.env.Log)
		defer s.watcher.stop()
	}
	l := &loop{source: s, batches: make(chan outgoing), saved: make(chan error, 1)}
	l.workers.Go(func() {
		for o := range l.batches {
			_ = s.emit(ctx, out, o) // fails only once ctx has ended, and then for all later ones too
		}
	})
	err := l.run(ctx)
	close(l.batches)
	l.workers.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (l *loop) run(ctx context.Context) error {
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for ctx.Err() == nil {
		l.now = time.Now()
		if err := l.work(); err != nil {
			return err
		}
		if l.env.Once {
			if over, err := l.finishRun(); over || err != nil {
				return l.failures()
			}
		}
		alarm.Reset(time.Until(l.nextWorkAt()))
		l.wait(ctx, alarm.C)
	}
	return nil
}

// work does whatever is due.
func (l *loop) work() error {
	if !l.now.Before(l.scanAt()) {
		first := l.firstStart
		l.maxOpen = max(1, maxOpenFiles()/int(running.Load()))
		l.poll()
		l.earliestScanAt = pace.Next(time.Since(l.now), minScanGap)
		l.pollAt = l.now.Add(l.settings.Poll)
		// Until this is on disk, a restart would take the lines written meanwhile for old ones.
		if first {
			l.unsaved = l.save() != nil
		}
	}
	if at, due := l.nextSaveAt(); due && !l.now.Before(at) {
		l.startSave()
	}
	if len(l.outbox) > 0 {
		return nil
	}
	if !l.wakeAt.IsZero() && !l.now.Before(l.wakeAt) {
		l.wakeAt = time.Time{}
		if err := l.releaseHeld(); err != nil {
			return err
		}
	}
	if len(l.ready) > 0 {
		return l.readNext()
	}
	return nil
}

func (l *loop) scanAt() time.Time {
	if l.rescan || l.pollAt.Before(l.earliestScanAt) {
		return l.earliestScanAt
	}
	return l.pollAt
}

func (l *loop) nextSaveAt() (at time.Time, due bool) {
	if at = l.saveAt; len(l.awaiting) > 0 {
		at = l.awaitedSaveAt
	}
	return at, l.unsaved && l.afterSave == nil
}

func (l *loop) startSave() {
	records, afterSave := l.snapshot()
	l.afterSave, l.unsaved, l.saveBegan = afterSave, false, l.now
	l.showProgress()
	l.workers.Go(func() { l.saved <- l.cursor.Save(records) })
}

func (l *loop) endSave(err error) {
	took := time.Since(l.saveBegan)
	l.saveAt, l.awaitedSaveAt = pace.Next(took, saveInterval), time.Now().Add(max(minSaveGap, 2*took))
	if err == nil {
		l.afterSave()
	} else {
		l.unsaved, l.awaitedSaveAt = true, l.saveAt
	}
	l.afterSave = nil
}

func (l *loop) nextWorkAt() time.Time {
	if len(l.outbox) == 0 && len(l.ready) > 0 {
		return l.now
	}
	at := l.scanAt()
	if saveAt, due := l.nextSaveAt(); due && saveAt.Before(at) {
		at = saveAt
	}
	if len(l.outbox) == 0 && !l.wakeAt.IsZero() && l.wakeAt.Before(at) {
		at = l.wakeAt
	}
	return at
}

func (l *loop) wait(ctx context.Context, alarm <-chan time.Time) {
	var batches chan outgoing
	var next outgoing
	if len(l.outbox) > 0 {
		batches, next = l.batches, l.outbox[0]
	}
	select {
	case batches <- next:
		l.outbox[0], l.outbox = outgoing{}, l.outbox[1:]
	case <-l.committed:
		l.takeCommits()
	case e := <-l.watcher.events:
		l.now = time.Now()
		l.onEvents(e)
	case err := <-l.watcher.errors:
		l.env.Log.Debug("notifications were missed", "error", err)
		l.scanSoon()
	case err := <-l.saved:
		l.endSave(err)
	case <-alarm:
	case <-ctx.Done():
	}
}
