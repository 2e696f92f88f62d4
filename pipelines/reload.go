package pipelines

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/internal/optional"
)

// reload reads the files again, and applies all of their changes or none.
func (r *run) reload() {
	r.enter(live.Reloading)
	r.options.Log.Info("reloading")
	done, err := r.apply()
	r.board.update(func() {
		r.board.lastReload = &live.Reload{Time: time.Now()}
		if err != nil {
			r.board.failedReloads, r.board.lastReload.Error = r.board.failedReloads+1, err.Error()
		} else {
			r.board.reloads++
		}
	})
	if err != nil {
		r.options.Log.Error("reload refused; the old pipeline stays in place", "error", err)
	} else {
		r.options.Log.Info("reloaded", done.fields()...)
	}
	if r.reading.Err() == nil {
		r.enter(live.Running)
	}
}

func (r *run) apply() (summary, error) {
	old := r.board.graph()
	plan, report := Load(old.plan.paths, old.plan.components)
	if plan == nil {
		return summary{}, errors.New(strings.Join(headlines(report), "\n"))
	}
	for _, warning := range headlines(report) {
		r.options.Log.Warn("the pipeline has a warning", "warning", warning)
	}
	if err := old.plan.needsRestart(plan, r.dataDirIsFixed); err != nil {
		return summary{}, err
	}
	h := &handover{run: r, old: old, next: old.keptFor(plan)}
	h.leaving = old.without(h.next)
	h.back = &graph{old.plan, maps.Clone(old.sources), maps.Clone(old.channels), maps.Clone(old.sinks), maps.Clone(old.shapers)}
	r.loans = map[string]io.Closer{}
	defer h.returnLoans()
	if err := h.prepare(); err != nil {
		h.undo()
		return summary{}, err
	}
	h.commit()
	return summarise(old, h.next), nil
}

// headlines returns a report's problems, without the lines that underline them, which a log would put out of line.
func headlines(report string) []string {
	return slices.DeleteFunc(strings.Split(report, "\n"), func(line string) bool {
		rest := strings.TrimLeft(line, " 0123456789")
		return line == "" || strings.HasPrefix(rest, "| ")
	})
}

// handover is one reload's way from the old graph to the next. No new component runs, and no old one sees the new
// settings, until all of them are open.
type handover struct {
	*run
	old, next *graph
	// leaving is what must stop of old. back is what has not stopped of it, and so the start of the way back.
	leaving, back *graph
	// stopped are the sources that have stopped, and are not yet closed.
	stopped        []*source
	monitorChanged bool
}

// prepare does all that can fail. What is likely to comes first, while a refusal still costs nothing.
func (h *handover) prepare() error {
	// A source that can't read again is deaf from its stop until the commit, so it goes last if its channels allow that.
	var first, last []*source
	for _, s := range inOrder(h.old.plan.sources, h.leaving.sources) {
		if s.isEphemeral() && !h.feedsLeavingChannel(s) {
			last = append(last, s)
		} else {
			first = append(first, s)
		}
	}
	plan := h.next.plan
	for _, step := range []func() error{
		h.refuseStrandedSinks,
		h.openEarly,
		h.replaceMonitor,
		h.awaitHeldFiles,
		func() error { return h.pause(first) },
		func() error { return h.awaitChannels(first) },
		func() error { h.stopSources(first); return h.awaitChannels(first) },
		h.stopSinks,
		h.refuseStrandedSinks,
		h.closeChannels,
		h.closeSources,
		func() error { return openMissing(h.next, plan.channels, h.next.channels, h.openChannel) },
		func() error { return openMissing(h.next, plan.sinks, h.next.sinks, h.openSink) },
		func() error { return h.pause(last) },
		func() error { h.stopSources(last); return h.closeSources() },
		func() error { return openMissing(h.next, plan.sources, h.next.sources, h.openSource) },
		func() error { return h.openShapers(h.next) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (h *handover) refuseStrandedSinks() error {
	plan := h.next.plan
	return findOrphans(h.options.DataDir, kindSink, plan.components.Sinks, plan.sinks, "to send them")
}

// openEarly opens what needs nothing that an old component holds.
func (h *handover) openEarly() error {
	plan := h.next.plan
	return errors.Join(
		openMissing(h.next, early(plan.channels, h.old.plan.channels, h.leaving.channels), h.next.channels, h.openChannel),
		openMissing(h.next, early(plan.sources, h.old.plan.sources, h.leaving.sources), h.next.sources, h.openSource),
		h.openShapers(h.next))
}

func early[C, N any](parts, old []*part[C], leaving map[string]*N) []*part[C] {
	old = slices.DeleteFunc(slices.Clone(old), func(p *part[C]) bool { return leaving[p.name] == nil })
	return slices.DeleteFunc(slices.Clone(parts), func(p *part[C]) bool { return !opensBeside(p, old) })
}

func (h *handover) replaceMonitor() error {
	wanted := h.next.plan.monitor
	// An earlier reload may have failed to bring it back.
	if h.monitorChanged = !isSame(h.old.plan.monitor, wanted) || wanted != nil && h.monitor == nil; !h.monitorChanged {
		return nil
	}
	if err := h.closeMonitor(); err != nil {
		h.noteLate(fmt.Errorf("%s: %w", kindMonitor, err))
	}
	return h.openMonitor(wanted)
}

func (h *handover) commit() {
	plan := h.next.plan
	for _, p := range plan.channels {
		c := h.next.channels[p.name]
		if resizer, can := p.settings.(optional.Resizer); can && c == h.old.channels[p.name] {
			resizer.Resize(c.component)
		}
	}
	h.letters.Resize(int64(plan.deadLetter.MaxSize))
	h.logCounters(h.board.publish(h.next))
	h.start(h.next)
}

// undo closes what was opened, and opens again what was stopped. If that fails, the run ends in good order.
func (h *handover) undo() {
	if err := errors.Join(h.next.without(h.old).close(), h.closeSources()); err != nil {
		h.noteLate(err)
	}
	if h.monitorChanged {
		if err := errors.Join(h.closeMonitor(), h.openMonitor(h.old.plan.monitor)); err != nil {
			h.options.Log.Error("the old monitor did not come back; the next reload tries again", "error", err)
		}
	}
	g := h.back
	err := errors.Join(
		openMissing(g, g.plan.channels, g.channels, h.openChannel), openMissing(g, g.plan.sinks, g.sinks, h.openSink),
		openMissing(g, g.plan.sources, g.sources, h.openSource), h.openShapers(g))
	h.board.publish(g)
	h.start(g)
	if err != nil {
		h.noteRead(fmt.Errorf("a reload failed, and the old pipeline could not be brought back: %w", err))
	}
}
