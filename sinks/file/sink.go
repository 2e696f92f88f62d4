package file

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sinks/internal/lot"
)

// lotBytes is how much shares one round of fsyncs, and the most text that is formatted at a time.
const lotBytes = 4 << 20

type sink struct {
	*settings
	env component.Env
}

// writer is one Run of a sink.
type writer struct {
	sink
	shelf *shelf
	// steps counts the calls of step, and text is their buffer.
	steps uint64
	text  []byte
	// warnedHidden says that the log has told of a file whose name begins with a dot.
	warnedHidden bool
}

func (s sink) Run(ctx context.Context, in component.Intake) error {
	shelf, err := loadShelf(s.env)
	if err != nil {
		return err
	}
	w := &writer{sink: s, shelf: shelf}
	err = lot.UnlessStopped(ctx, w.run(ctx, in))
	if closeErr := shelf.close(); closeErr != nil && err == nil {
		select {
		case <-in.Draining():
			return fmt.Errorf("%w; the next run finishes it", closeErr)
		default: // another sink takes over, and this one is run again later
			s.env.Log.Warn("a file stays unfinished for now", "error", closeErr)
		}
	}
	return err
}

func (w *writer) run(ctx context.Context, in component.Intake) error {
	for ctx.Err() == nil {
		due := w.shelf.sealDue(time.Now())
		if err := w.persist(ctx, w.shelf.tidy); err != nil {
			return err
		}
		first, err := takeBefore(ctx, in, due)
		if err != nil {
			return err
		}
		if first == nil {
			continue
		}
		l := lot.Gather(ctx, in, first, lotBytes, lot.Glance)
		if err := w.write(ctx, l); err != nil {
			l.Return()
			return err
		}
		l.Finish(ctx, w.env)
	}
	return nil
}

// takeBefore returns no delivery and no error at the deadline, if there is one.
func takeBefore(ctx context.Context, in component.Intake, deadline time.Time) (component.Delivery, error) {
	if deadline.IsZero() {
		return in.Take(ctx)
	}
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	d, err := in.Take(waiting)
	if err != nil {
		return nil, lot.UnlessStopped(waiting, err)
	}
	return d, nil
}

// persist retries until ctx ends.
func (w *writer) persist(ctx context.Context, attempt func() error) error {
	return retry.Forever(ctx, func() error {
		err := attempt()
		w.env.Status.Report("writing files", err)
		w.env.Status.SetFailing(err != nil)
		return err
	})
}

// write returns once each event is rejected, or fsynced and covered by the journal.
func (w *writer) write(ctx context.Context, l *lot.Lot) error {
	for groups := w.plan(l); len(groups) > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := w.persist(ctx, func() error {
			err := w.step(l, groups[:min(len(groups), w.MaxOpenFiles)])
			groups = slices.DeleteFunc(groups, func(g *group) bool { return len(g.events) == 0 })
			return err
		})
		if err != nil {
			return err
		}
	}
	return w.persist(ctx, w.shelf.save)
}

// step writes to each group's file as much as that takes. What is fsynced leaves its group, so that a
// step that is repeated after an error repeats no line.
func (w *writer) step(l *lot.Lot, groups []*group) (first error) {
	if err := w.openFor(l, groups); err != nil {
		return err
	}
	var written []*part
	var from []*group
	for _, g := range groups {
		if len(g.events) == 0 {
			continue
		}
		p := w.shelf.open[g.name]
		if g.writing, g.full = w.format(l, g.events, p.TextBytes); g.writing == 0 {
			w.shelf.seal(p)
		} else if first = p.write(w.text); first != nil {
			w.shelf.seal(p)
			break
		} else {
			written, from = append(written, p), append(from, g)
		}
	}
	for i, err := range together(written, (*part).sync) {
		g := from[i]
		if first = cmp.Or(first, err); err == nil {
			g.events, w.shelf.unsaved = g.events[g.writing:], true
		}
		if err != nil || g.full {
			w.shelf.seal(written[i])
		}
	}
	return first
}

// format puts the first events in w.text, for a file that holds so much. An empty file takes one of any size.
func (w *writer) format(l *lot.Lot, refs []lot.Ref, heldBytes int64) (events int, full bool) {
	w.text = w.text[:0]
	room := int64(w.RollSize) - heldBytes
	for ; events < len(refs) && len(w.text) < lotBytes; events++ {
		at, before := refs[events], len(w.text)
		w.text = append(w.Append(w.text, l.Deliveries[at.Delivery].Batch(), at.Event), '\n')
		if int64(len(w.text)) > room && (heldBytes > 0 || events > 0) {
			w.text = w.text[:before]
			return events, true
		}
	}
	return events, int64(len(w.text)) >= room
}

// openFor gives each group an open part, or rejects its events. The journal names a file before it
// exists, so that no crash leaves one that nobody knows of.
func (w *writer) openFor(l *lot.Lot, groups []*group) error {
	w.steps++
	var lacking []*group
	for _, g := range groups {
		if p := w.shelf.open[g.name]; p != nil {
			p.used = w.steps
		} else {
			lacking = append(lacking, g)
		}
	}
	for len(w.shelf.open)+len(lacking) > w.MaxOpenFiles {
		w.env.Status.Count("evicted_files", 1)
		w.shelf.sealIdlest()
	}
	if err := w.shelf.finishSealed(); err != nil || len(lacking) == 0 {
		return err
	}
	root, err := openFolder(w.Path.Dir())
	if err != nil {
		return err
	}
	defer root.Close()
	parts := make([]*part, len(lacking))
	for i, g := range lacking {
		p := newPart(w.Path.Dir(), g.name, w.Compression)
		if p.used = w.steps; w.RollInterval > 0 {
			p.due = time.Now().Add(w.RollInterval)
		}
		parts[i] = p
		w.warnIfHidden(g.name)
		w.shelf.add(p)
	}
	if err := w.shelf.save(); err != nil {
		for _, p := range parts {
			w.shelf.seal(p)
		}
		return err
	}
	var first error
	for i, err := range together(parts, func(p *part) error { return p.create(root) }) {
		if err != nil {
			w.shelf.seal(parts[i])
			first = cmp.Or(first, w.rejectForName(l, lacking[i], err))
		}
	}
	return first
}

// warnIfHidden tells of a name such as ".log", which ls and globs pass over as they do unfinished files.
func (w *writer) warnIfHidden(name string) {
	if !w.warnedHidden && strings.HasPrefix(path.Base(name), ".") {
		w.warnedHidden = true
		w.env.Log.Warn(`a file's name begins with a dot, which hides it; for a missing header, write coalesce(event.headers.NAME, "other")`,
			"file", path.Join(w.Path.Dir(), name))
	}
}

// rejectForName rejects a group whose file could not be created for its path. Any other cause is returned.
func (w *writer) rejectForName(l *lot.Lot, g *group, err error) error {
	folder := w.Path.Dir()
	_, constant := w.Path.Constant()
	fault := nameFault(folder, err)
	if constant || fault == nil {
		return fmt.Errorf("create a file in %s: %w", folder, err)
	}
	for _, at := range g.events {
		l.Reject(at, fmt.Sprintf("no file can be made at the event's path below %s: %v", folder, fault))
	}
	g.events = nil
	return nil
}
