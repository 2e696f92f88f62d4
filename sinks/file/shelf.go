package file

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/pipelines/component"
)

// maxFsyncs is how many are under way at a time.
const maxFsyncs = 32

// shelf holds a sink's unfinished files, and keeps its journal.
type shelf struct {
	env component.Env
	// parts are in the order of their creation. open has those that are not sealed, by path.
	parts []*part
	open  map[string]*part
	// unsaved says that the journal lags, and hasDir that its folder is known to be there.
	unsaved, hasDir bool
}

// loadShelf begins with what an earlier run left, sealed.
func loadShelf(env component.Env) (*shelf, error) {
	left, err := loadJournal(env.StateDir)
	s := &shelf{env: env, open: map[string]*part{}}
	for _, e := range left {
		s.parts = append(s.parts, &part{entry: e, sealed: true})
	}
	return s, err
}

func (s *shelf) add(p *part) {
	s.parts, s.open[p.Path], s.unsaved = append(s.parts, p), p, true
}

func (s *shelf) seal(p *part) {
	p.seal()
	delete(s.open, p.Path)
}

// sealDue seals the parts that are old enough, and returns when the next is, or zero.
func (s *shelf) sealDue(now time.Time) (next time.Time) {
	for _, p := range s.open {
		switch {
		case p.due.IsZero():
		case !p.due.After(now):
			s.seal(p)
		case next.IsZero() || p.due.Before(next):
			next = p.due
		}
	}
	return next
}

// sealIdlest seals the open part that was written to longest ago.
func (s *shelf) sealIdlest() {
	var idlest *part
	for _, p := range s.open {
		if idlest == nil || p.used < idlest.used {
			idlest = p
		}
	}
	s.seal(idlest)
}

// finishSealed goes on past a part that fails, which stays for the next call.
func (s *shelf) finishSealed() (first error) {
	sealed := slices.DeleteFunc(slices.Clone(s.parts), func(p *part) bool { return !p.sealed })
	finished := map[*part]bool{}
	for i, err := range together(sealed, s.finish) {
		if p := sealed[i]; err != nil {
			first = cmp.Or(first, fmt.Errorf("finish %s: %w", p, err))
		} else {
			p.close()
			finished[p], s.unsaved = true, true
		}
	}
	s.parts = slices.DeleteFunc(s.parts, func(p *part) bool { return finished[p] })
	return first
}

// together works on several parts at a time, so that the disk can serve their fsyncs as one.
func together(parts []*part, work func(*part) error) []error {
	errs := make([]error, len(parts))
	var workers errgroup.Group
	workers.SetLimit(maxFsyncs)
	for i, p := range parts {
		workers.Go(func() error { errs[i] = work(p); return nil })
	}
	_ = workers.Wait() // the errors are in errs
	return errs
}

func (s *shelf) finish(p *part) error {
	ours := p.dir != nil // else an earlier run may have finished it, and crashed before it could say so
	lostBytes, err := p.finish()
	switch gone := errors.Is(err, fs.ErrNotExist); {
	case p.Bytes == 0 && err != nil && nameFault(p.Folder, err) != nil: // it was never created
		return nil
	case gone && !ours:
		s.env.Log.Info("an unfinished file of the last run is gone: it was finished, or removed", "file", p.String())
		return nil
	case gone:
		lostBytes = p.Bytes
	case err != nil:
		return err
	case p.Bytes > 0:
		s.env.Status.Count("finished_files", 1)
	}
	if lostBytes > 0 {
		s.env.Status.Count("lost_bytes", lostBytes)
		s.env.Log.Error("another program removed or shortened a file that was being written", "file", p.String(), "bytes", lostBytes)
	}
	return nil
}

func (s *shelf) save() error {
	if !s.unsaved {
		return nil
	}
	if !s.hasDir {
		if err := durable.MkdirAll(s.env.StateDir); err != nil {
			return err
		}
	}
	entries := make([]entry, len(s.parts))
	for i, p := range s.parts {
		entries[i] = p.entry
	}
	err := saveJournal(s.env.StateDir, entries)
	s.unsaved, s.hasDir = err != nil, err == nil
	return err
}

// tidy finishes the sealed parts, and brings the journal up to date.
func (s *shelf) tidy() error { return errors.Join(s.finishSealed(), s.save()) }

// close finishes all parts that it can. The journal keeps the others for the next run.
func (s *shelf) close() error {
	for _, p := range s.open {
		s.seal(p)
	}
	err := s.tidy()
	for _, p := range s.parts {
		p.close()
	}
	return err
}
