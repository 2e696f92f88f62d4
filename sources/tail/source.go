package tail

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/board"
	"github.com/millrace/millrace/sources/internal/cursor"
	"github.com/millrace/millrace/sources/internal/disk"
	"github.com/millrace/millrace/sources/internal/lines"
)

// source is the loop's state. But for commits and board, only Run's goroutine touches it, and after that Close.
type source struct {
	settings *settings
	env      component.Env
	format   *lines.Format
	cursor   *cursor.File[record]
	dataDir  string
	watcher  watcher
	// Tests put a lying file system and their own time in these.
	stat     func(path string) (disk.Info, error)
	statOpen func(*os.File) (disk.Info, error)
	now      time.Time
	ctx      context.Context

	// since is when the source first started. Files rotated before that are not its business.
	since      int64
	firstStart bool
	takeover   *takeover // nil but in a first start after Flume
	scans      int
	rescan     bool // before the next poll
	scannedAt  time.Time
	quietPolls int
	folders    map[string]fs.FileInfo // as that scan found them
	failed     map[string]error
	unsaved    bool
	// shelved are saved files that no glob asks for now. They are kept, in case that is a typing error.
	shelved []record

	files       map[inode]*file
	byLocation  map[string]*file
	opened      map[*file]bool
	maxOpen     int
	pinnedBytes int64

	streams []*stream            // oldest first
	kin     map[string][]*stream // by the base name of their family
	newest  map[string]*stream   // by lane
	orphans map[*stream]bool

	ready   []*stream        // have something to read, and take turns
	waiting map[*stream]bool // for their predecessors
	holding map[*stream]bool // an event or half a line
	wakeAt  time.Time        // when to look at those again; zero for never
	outbox  []outgoing
	// awaiting can't go on before the next save.
	awaiting map[*stream]bool

	board board.Board

	commitsMu sync.Mutex
	commits   []*ticket
	committed chan struct{}
}

func (s *settings) Open(env component.Env) (component.Source, error) { return s.open(env, time.Now()) }

func (s *settings) open(env component.Env, now time.Time) (*source, error) {
	format, err := lines.NewFileFormat(s.FileSettings, s.Format == containerFormat, env)
	if err != nil {
		return nil, err
	}
	src := &source{
		settings: s, env: env, format: format, dataDir: disk.DataDir(env.StateDir),
		cursor: &cursor.File[record]{Env: env, Type: "tail", Version: cursorVersion},
		stat:   disk.At, statOpen: disk.Of, now: now, ctx: context.Background(),
		files: map[inode]*file{}, byLocation: map[string]*file{}, opened: map[*file]bool{}, maxOpen: maxOpenFiles(),
		kin: map[string][]*stream{}, newest: map[string]*stream{}, orphans: map[*stream]bool{},
		waiting: map[*stream]bool{}, holding: map[*stream]bool{}, committed: make(chan struct{}, 1),
		awaiting: map[*stream]bool{}, unsaved: env.ExactlyOnce,
	}
	if err = src.load(); err == nil && src.firstStart && s.FlumePositionFile != "" {
		err = src.prepareTakeover()
	}
	return src, err
}

func (s *source) scanSoon() { s.rescan = true }

func (s *source) wakeBy(at time.Time) {
	if s.wakeAt.IsZero() || at.Before(s.wakeAt) {
		s.wakeAt = at
	}
}

// emit hands a batch to the channels. It runs beside the loop, since it may have to wait.
func (s *source) emit(ctx context.Context, out component.Emitter, o outgoing) error {
	return out.Emit(ctx, o.batch, func() {
		s.commitsMu.Lock()
		s.commits = append(s.commits, o.tickets...)
		s.commitsMu.Unlock()
		select {
		case s.committed <- struct{}{}:
		default:
		}
	})
}

func (s *source) takeCommits() {
	s.commitsMu.Lock()
	defer s.commitsMu.Unlock()
	for _, t := range s.commits {
		t.commit()
		s.showStream(t.stream)
		s.unsaved = true
	}
	s.commits = s.commits[:0]
}

// finishRun ends a single run once all is read: it emits what is held, and then reports whether
// all has been committed.
func (s *source) finishRun() (over bool, err error) {
	if s.rescan || len(s.ready)+len(s.outbox)+len(s.awaiting) > 0 {
		return false, nil
	}
	for _, st := range s.streams {
		if event, partialLine := st.holds(); event || partialLine {
			err = errors.Join(err, s.giveUpHeld(st, true))
		}
	}
	return len(s.awaiting) == 0 && !slices.ContainsFunc(s.streams, func(st *stream) bool {
		return len(st.tickets) > 0 || st.isInDoubt()
	}), err
}

// failures returns the error of a single run.
func (s *source) failures() error {
	const maxNamed = 20
	failed := maps.Clone(s.failed)
	for _, f := range s.files {
		if f.trouble != nil {
			failed[f.location] = f.trouble
		}
	}
	var causes []error
	for _, place := range slices.Sorted(maps.Keys(failed))[:min(len(failed), maxNamed)] {
		causes = append(causes, fmt.Errorf("%s: %w", place, failed[place]))
	}
	if len(causes) == 0 {
		return nil
	}
	return fmt.Errorf("%d files or folders could not be read: %w", len(failed), errors.Join(causes...))
}

func (s *source) Close() error {
	for f := range s.opened {
		s.close(f)
	}
	s.showPinned(0) // the block's counters outlast a reload
	if s.scans == 0 {
		return nil
	}
	s.takeCommits()
	s.showProgress()
	if err := s.cursor.Save(s.records()); err != nil {
		return fmt.Errorf("%s: %w", cursor.Saving, err)
	}
	return nil
}

func (s *source) Revise(ctx context.Context, letters *event.Batch) (*event.Batch, error) {
	return s.format.Revise(ctx, letters)
}
