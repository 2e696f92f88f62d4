package spooldir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/disk"
	"github.com/millrace/millrace/sources/internal/lines"
)

// pass opens a file, emits what it holds beyond what was sent, and closes it. It runs beside the
// loop, and touches only the file's stream.
type pass struct {
	env     component.Env
	format  *lines.Format
	out     component.Emitter
	commits *commits
	probe   func(*os.File) writers
	saves   chan<- chan<- error

	file     *file
	fullPath string
	// shownPath is what events name: the path before the file was finished.
	shownPath string
	folderID  disk.Identity
	// Copies of the file's fields.
	seen, looked disk.Stamp
	settleAt     time.Time
}

// outcome is what a pass found.
type outcome struct {
	file  *file
	stamp disk.Stamp
	// complete says that the file has settled and all of it was emitted.
	complete  bool
	hasWriter bool
	// changed says that the file is not as the pass before found it.
	changed bool
	// checkTime is what it cost to find the place to go on from.
	checkTime time.Duration
	err       error
}

// maxOrderWait is how long other files wait for one's last line, unless the run must wait for it anyway.
const maxOrderWait = 3 * time.Second

// run makes the pass. Once for each file, it waits for that to settle rather than let the next file's
// lines overtake an archive, or a last line that has no line end.
func (p *pass) run(ctx context.Context) outcome {
	o := p.attempt(ctx)
	first := p.looked == disk.Stamp{}
	patient := p.env.Once || time.Until(p.settleAt) <= maxOrderWait
	if !patient || !first || o.err != nil || o.complete || o.hasWriter || o.stamp != p.seen ||
		p.file.current().sentBytes == o.stamp.Size {
		return o
	}
	select {
	case <-ctx.Done():
		return o
	case <-time.After(time.Until(p.settleAt)):
		p.looked = o.stamp
		return p.attempt(ctx)
	}
}

func (p *pass) attempt(ctx context.Context) outcome {
	f, info, err := disk.Open(p.fullPath)
	if err != nil {
		return outcome{file: p.file, err: err}
	}
	defer f.Close()
	now, began := info.Stamp, time.Now()
	o := outcome{file: p.file, stamp: now, hasWriter: p.probe(f) == someWriters, changed: now != p.looked && p.looked != disk.Stamp{}}
	settled := now == p.seen && !began.Before(p.settleAt) && !o.hasWriter
	if !settled && now == p.looked {
		return o
	}
	packed, err := sniff(f, now.Size)
	// Half an archive can't be told from a corrupt one, so an archive is judged only once settled.
	if !settled && packed {
		return o
	}
	var text *content
	if err == nil {
		proven := !o.hasWriter && began.Sub(now.ModifiedAt()) > disk.CoarsestClock
		text, err = p.resume(ctx, f, now, packed, proven)
	}
	if o.checkTime, o.err = time.Since(began), err; err == nil {
		var undo func()
		if undo, o.err = p.saveAhead(ctx, f, now.Size, settled && !packed); o.err == nil {
			o.complete, o.err = p.ship(ctx, f, text, settled)
		}
		if !o.complete && ctx.Err() == nil {
			undo()
		}
	}
	if isBadArchive(o.err) {
		o.err = fmt.Errorf("%s: %w", p.fullPath, o.err)
	}
	return o
}

// ship emits the rest of text. A held event, and a last line without a line end, go only if the file
// has settled; otherwise the next pass reads them again.
func (p *pass) ship(ctx context.Context, f *os.File, text *content, settled bool) (complete bool, err error) {
	from := p.file.current()
	reader := p.format.NewReader(lines.Input{
		Stream: from.name, Place: p.fullPath, From: from.sent, Warned: from.warned, Emit: p.emitter(text),
		Headers: []event.Header{{Name: "file", Value: p.shownPath}, {Name: "basename", Value: filepath.Base(p.shownPath)}},
	})
	defer p.file.locked(func() { p.file.stream.warned = reader.Warned() })
	var src io.Reader = text
	if !settled {
		src = untilHole{text}
	}
	err = readAll(ctx, reader, src, from.cuts, from.stamp.Size)
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if errors.Is(err, errCorrupt) {
		return false, errors.Join(err, reader.Release(ctx)) // nothing can continue it
	}
	if !errors.Is(err, io.EOF) {
		return false, errors.Join(err, reader.Flush(ctx))
	}
	if now, err := disk.Of(f); !settled || err != nil || now.Stamp != from.stamp {
		return false, errors.Join(err, reader.Flush(ctx))
	}
	err = reader.End(ctx)
	return err == nil, err
}

// emitter returns the function that emits batches of the file's present stream.
func (p *pass) emitter(text *content) func(context.Context, *event.Batch, lines.Position) error {
	f, s := p.file, p.file.stream // only a pass replaces the stream
	return func(ctx context.Context, b *event.Batch, end lines.Position) error {
		diskBytes := text.diskBytes(end.Offset)
		f.locked(func() {
			s.sent, s.sentBytes = end, diskBytes
			s.inFlight++
		})
		return p.out.Emit(ctx, b, func() {
			f.locked(func() {
				s.committed, s.committedBytes = end, diskBytes
				s.inFlight--
			})
			p.commits.add(f)
		})
	}
}
