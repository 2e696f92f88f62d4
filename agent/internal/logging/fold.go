package logging

import (
	"context"
	"fmt"
	"hash/maphash"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"time"
)

const (
	windowTime = 30 * time.Second
	// In one window, so many records pass that are the same, and so many warnings that are alike. The last
	// bounds a warning whatever its causes, since a peer can have a say in those.
	maxSame     = 5
	maxAlike    = 20
	maxAnyCause = 100
	// maxKinds bounds a window's memory. Records of further kinds pass.
	maxKinds = 4096
)

var (
	seed      = maphash.MakeSeed()
	numbers   = regexp.MustCompile(`\d+`)
	localPort = regexp.MustCompile(`:\d+->`)
)

// folder leaves out repeats, and later logs the last of them with their number as left_out.
//
// Records are the same if all their attributes are. Warnings are alike if they have the same block, message
// and root cause, numbers aside. An error is never merely alike, nor is a warning that has attributes but no
// "error". That is how losses are reported, and each names its own place.
type folder struct {
	next   slog.Handler
	window *window
	// context spells the attributes of With, and block one of them.
	context, block string
}

func (f *folder) Enabled(ctx context.Context, level slog.Level) bool {
	return f.next.Enabled(ctx, level)
}

func (f *folder) WithAttrs(attrs []slog.Attr) slog.Handler {
	with := &folder{f.next.WithAttrs(attrs), f.window, fmt.Sprint(f.context, attrs), f.block}
	for _, a := range attrs {
		if a.Key == "block" {
			with.block = a.Value.String()
		}
	}
	return with
}

func (f *folder) WithGroup(name string) slog.Handler {
	return &folder{f.next.WithGroup(name), f.window, f.context + name + ".", f.block}
}

func (f *folder) Handle(ctx context.Context, r slog.Record) error {
	if limits := f.limitsOf(r); limits != nil && !f.window.admit(limits, f.next, r) {
		return nil
	}
	return f.next.Handle(ctx, r)
}

// limit is how many records of a kind pass in a window.
type limit struct {
	kind uint64
	most int
}

func limitOf(most int, kind ...any) limit {
	return limit{maphash.String(seed, fmt.Sprintln(most, kind)), most}
}

func (f *folder) limitsOf(r slog.Record) []limit {
	// "recovered" is as frequent as the failure that it ends.
	recovery := r.Level == slog.LevelInfo && r.Message == "recovered"
	// Each SIGHUP gets its answer.
	if r.Level < slog.LevelWarn && !recovery || strings.HasPrefix(r.Message, "reload refused") {
		return nil
	}
	var attrs []string
	var failure string
	r.Attrs(func(a slog.Attr) bool {
		if a.Key == "error" {
			failure = a.Value.String()
		} else {
			attrs = append(attrs, a.String())
		}
		return true
	})
	same := limitOf(maxSame, r.Level, r.Message, f.context, attrs, localPort.ReplaceAllString(failure, ""))
	if r.Level >= slog.LevelError || failure == "" && len(attrs) > 0 && !recovery {
		return []limit{same}
	}
	message, cause := numbers.ReplaceAllString(r.Message, ""), numbers.ReplaceAllString(failure[strings.LastIndex(failure, ": ")+1:], "")
	subject, _, _ := strings.Cut(message, " from ") // net/http has the peer and the cause in its message
	return []limit{same, limitOf(maxAlike, f.block, message, cause), limitOf(maxAnyCause, f.block, subject)}
}

// window counts records from the first one on, for windowTime. While there are none it has no timer.
type window struct {
	mu     sync.Mutex
	timer  *time.Timer
	passed map[uint64]int
	folds  map[uint64]*fold
	order  []*fold
}

// fold is the records of a kind that were left out.
type fold struct {
	handler slog.Handler
	last    slog.Record
	count   int
}

func (w *window) admit(limits []limit, handler slog.Handler, r slog.Record) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer == nil {
		w.timer, w.passed, w.folds = time.AfterFunc(windowTime, w.end), map[uint64]int{}, map[uint64]*fold{}
	}
	for _, l := range limits {
		if w.passed[l.kind] < l.most {
			continue
		}
		f := w.folds[l.kind]
		if f == nil {
			f = new(fold)
			w.folds[l.kind], w.order = f, append(w.order, f)
		}
		*f = fold{handler, r.Clone(), f.count + 1}
		return false
	}
	for _, l := range limits {
		if w.passed[l.kind] > 0 || len(w.passed) < maxKinds {
			w.passed[l.kind]++
		}
	}
	return true
}

func (w *window) end() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
	for _, f := range w.order {
		f.last.AddAttrs(slog.Int("left_out", f.count))
		_ = f.handler.Handle(context.Background(), f.last) // there is nowhere to tell of a failing log
	}
	w.timer, w.passed, w.folds, w.order = nil, nil, nil, nil
}
