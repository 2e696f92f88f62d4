package spooldir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/board"
	"github.com/millrace/millrace/sources/internal/cursor"
	"github.com/millrace/millrace/sources/internal/disk"
	"github.com/millrace/millrace/sources/internal/lines"
)

const (
	saveInterval = 250 * time.Millisecond
	// maxNamedFailures bounds the error of a single run. The log has them all.
	maxNamedFailures = 20
)

// source is the loop's state. But for commits and board, only Run's goroutine touches it, and after that Close.
type source struct {
	settings *settings
	env      component.Env
	format   *lines.Format
	folder   folder
	watcher  watcher
	commits  commits
	board    board.Board

	files         map[string]*file
	queue         queue
	maxUnfinished int
	finishedBytes int64

	probe                 func(*os.File) writers
	lingerTime            time.Duration
	warnedOfUnseenWriters bool

	// Of the latest scan. moreToList says that it left files out, or that there has been none.
	folderID   disk.Identity
	listed     listing
	moreToList bool

	scanTimer                  *time.Timer // nil before Run
	nextScanAt, earliestScanAt time.Time

	cursor     cursor.File[record]
	unsaved    bool
	nextSaveAt time.Time
	// saves takes a pass's wish for a save now, and gives it the outcome.
	saves chan chan<- error
	// unsynced has the folders where files may have been finished since the last save.
	unsynced map[string]bool
}

func (s *settings) Open(env component.Env) (component.Source, error) {
	format, err := lines.NewFileFormat(s.FileSettings, false, env)
	if err != nil {
		return nil, err
	}
	names, err := newFilter(s)
	if err != nil {
		return nil, err
	}
	dataDir := disk.DataDir(env.StateDir)
	if dataDir == disk.Resolved(string(s.Dir)) {
		return nil, fmt.Errorf("dir is the data directory, %s; the agent would ship and finish its own files", dataDir)
	}
	src := &source{
		settings: s, env: env, format: format, cursor: newCursor(env),
		folder:  folder{root: string(s.Dir), filter: names, dataDir: dataDir},
		commits: commits{arrived: make(chan struct{}, 1)},
		files:   map[string]*file{}, queue: queue{order: s.Order}, maxUnfinished: maxUnfinishedFiles,
		probe: probeWriters, lingerTime: lingerTime, moreToList: true, unsynced: map[string]bool{}, saves: make(chan chan<- error),
	}
	if err := src.load(); err != nil {
		return nil, err
	}
	return src, nil
}

func (s *source) Run(ctx context.Context, out component.Emitter) error {
	s.scanTimer = time.NewTimer(pollInterval)
	defer s.scanTimer.Stop()
	if !s.env.Once {
		s.watcher.start(runtime.GOOS, s.folder.filter, s.env.Log)
		defer s.watcher.stop()
	}
	s.recoverLingering()
	s.reopenCursor()
	s.scan()
	s.loop(ctx, out)
	s.showProgress()
	if ctx.Err() != nil {
		return nil
	}
	return s.failures()
}

// loop returns when ctx ends or a single run is over, with no pass under way.
func (s *source) loop(ctx context.Context, out component.Emitter) {
	saves := time.NewTicker(saveInterval)
	defer saves.Stop()
	var passing <-chan outcome
	for {
		if passing == nil && ctx.Err() == nil {
			if passing = s.startPass(ctx, out); passing == nil && s.env.Once && s.isRunOver() {
				return
			}
		}
		select {
		case <-ctx.Done():
			if passing != nil {
				s.concludeUnlessInterrupted(ctx, <-passing)
			}
			return
		case o := <-passing:
			passing = nil
			s.concludeUnlessInterrupted(ctx, o)
		case <-s.commits.arrived:
			s.takeCommits()
		case <-s.watcher.changed:
			s.scanBy(time.Now())
		case <-s.scanTimer.C:
			s.scan()
		case <-saves.C:
			s.keepBooks()
		case saved := <-s.saves:
			saved <- s.save(false)
		}
	}
}

// startPass begins to read the next file of the queue. It returns nil if there is none.
func (s *source) startPass(ctx context.Context, out component.Emitter) <-chan outcome {
	f := s.queue.take()
	for f != nil && s.files[f.path] != f {
		f = s.queue.take()
	}
	if f == nil {
		return nil
	}
	f.phase = reading
	if time.Until(f.settleAt) > longSettle {
		s.showWait(f, errStillChanging)
	}
	p := &pass{
		env: s.env, format: s.format, out: out, commits: &s.commits, probe: s.probe, saves: s.saves,
		file: f, fullPath: s.folder.fullPath(f.path), shownPath: s.folder.fullPath(cmp.Or(f.formerPath, f.path)),
		folderID: s.folderID, seen: f.seen, looked: f.looked, settleAt: f.settleAt,
	}
	done := make(chan outcome, 1)
	go func() { done <- p.run(ctx) }()
	return done
}

func (s *source) concludeUnlessInterrupted(ctx context.Context, o outcome) {
	if o.err == nil || ctx.Err() == nil {
		s.conclude(o)
	}
}

func (s *source) keepBooks() {
	if !s.unsaved {
		return
	}
	s.showProgress()
	if !time.Now().Before(s.nextSaveAt) {
		_ = s.save(false) // shown, and tried again
	}
}

// isRunOver reports whether every file is finished, or has failed and has nothing in flight.
func (s *source) isRunOver() bool {
	for path, f := range s.files {
		if f.current().inFlight > 0 || f.phase != kept && f.trouble == nil && !s.listed.hides(path) {
			return false
		}
	}
	return !s.moreToList
}

// failures returns the error of a single run.
func (s *source) failures() error {
	failed := maps.Clone(s.listed.failed)
	for path, f := range s.files {
		if f.trouble != nil {
			failed[path] = f.trouble
		}
	}
	if len(failed) == 0 {
		return nil
	}
	var causes []string
	for _, path := range slices.Sorted(maps.Keys(failed))[:min(len(failed), maxNamedFailures)] {
		causes = append(causes, failed[path].Error())
	}
	if more := len(failed) - len(causes); more > 0 {
		causes = append(causes, fmt.Sprintf("and %d more", more))
	}
	return errors.New("not everything could be shipped and finished: " + strings.Join(causes, "; "))
}

func (s *source) Close() error {
	if s.scanTimer == nil {
		return nil
	}
	s.takeCommits()
	s.showProgress()
	if err := s.save(true); err != nil {
		return fmt.Errorf("%s: %w", cursor.Saving, err)
	}
	return nil
}

func (s *source) Revise(ctx context.Context, letters *event.Batch) (*event.Batch, error) {
	return s.format.Revise(ctx, letters)
}
