package pipelines

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/internal/deadletter"
	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/pipelines/component"
)

// assembly is a pipeline whose components are open. Its board has the sources, channels and sinks.
type assembly struct {
	options       Options
	hooks         live.Hooks
	board         *board
	monitor       Monitor // nil unless it is open
	brokerAddr    string
	dialBroker    func(context.Context, string) (net.Conn, error)
	brokerFailed  <-chan error
	reservedBytes int64
	letters       *deadletter.Writer
	replayer      *replayer
	loans         map[string]io.Closer // by loanKey; nil but during a reload

	closers []func() error // in the order of opening
}

// assemble opens everything. The caller closes the assembly, also after an error.
func (a *assembly) assemble(p *Pipeline) error {
	lock, err := lockDataDir(a.options.DataDir)
	if err != nil {
		return err
	}
	a.closers = append(a.closers, lock.Close)
	warnOfForeignOwner(a.options.DataDir, a.options.Log)
	if a.hooks.Watch != nil {
		if stop := a.hooks.Watch(a.board); stop != nil {
			a.closers = append(a.closers, func() error { stop(); return nil })
		}
	}
	a.closers = append(a.closers, a.closeMonitor)
	if err := a.openMonitor(p.monitor); err != nil {
		return err
	}
	if err := p.refuseOrphans(a.options.DataDir); err != nil {
		return err
	}
	if err := a.openDeadLetters(int64(p.deadLetter.MaxSize)); err != nil {
		return err
	}
	if err := a.openBroker(p.broker); err != nil {
		return err
	}
	g := newGraph(p)
	defer a.board.publish(g)
	a.closers = append(a.closers, func() error { return a.board.graph().close() })
	if err := openMissing(g, p.sources, g.sources, a.openSource); err != nil {
		return err
	}
	if err := openMissing(g, p.channels, g.channels, a.openChannel); err != nil {
		return err
	}
	return errors.Join(openMissing(g, p.sinks, g.sinks, a.openSink), a.openShapers(g))
}

func (a *assembly) openMonitor(p *part[Monitor]) error {
	if p == nil {
		return nil
	}
	log, status := a.observe(kindMonitor)
	monitor, err := p.settings.Open(component.Env{Log: log, Status: status})
	if err != nil {
		return p.blame(err)
	}
	a.monitor = monitor
	if watcher, ok := monitor.(live.Watcher); ok {
		watcher.Watch(a.board)
	}
	return nil
}

func (a *assembly) closeMonitor() error {
	monitor := a.monitor
	if a.monitor = nil; monitor == nil {
		return nil
	}
	return monitor.Close()
}

func (a *assembly) openDeadLetters(maxBytes int64) (err error) {
	store := deadletter.In(a.options.DataDir)
	if a.letters, err = store.NewWriter(maxBytes); err != nil {
		return fmt.Errorf("open the dead-letter store: %w", err)
	}
	log, status := a.observe(kindDeadLetter)
	a.board.update(func() {
		a.board.letters = a.letters
		a.board.meterOf(kindDeadLetter).follow(status, a.letters)
	})
	// The store's own meter counts what enters it, so replays have one that nobody reads.
	a.replayer = &replayer{store: store, out: newEmitter(newMeter("", &a.board.taps), status), log: log, status: status}
	a.closers = append(a.closers, a.replayer.removeSafe)
	return nil
}

func (a *assembly) openBroker(p *part[Broker]) error {
	if p == nil {
		return nil
	}
	log, status := a.observe(kindBroker)
	a.board.update(func() { a.board.meterOf(kindBroker).follow(status, nil) })
	broker, err := p.settings.Open(component.Env{StateDir: filepath.Join(a.options.DataDir, kindBroker), Log: log, Status: status})
	if err != nil {
		return p.blame(err)
	}
	a.brokerAddr, a.dialBroker, a.reservedBytes, a.brokerFailed = broker.Addr(), broker.Dial, broker.ReservedBytes(), broker.Failed()
	a.board.update(func() { a.board.broker = broker })
	a.closers = append(a.closers, func() error {
		a.board.update(func() { a.board.broker = nil })
		return broker.Close()
	})
	return nil
}

func (a *assembly) observe(id string) (*slog.Logger, *component.Status) {
	log := a.options.Log.With("block", id)
	return log, component.NewStatus(log)
}

func (a *assembly) close() (err error) {
	for _, closer := range slices.Backward(a.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
