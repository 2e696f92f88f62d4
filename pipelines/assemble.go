package pipelines

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/millrace/millrace/internal/deadletter"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

// assembly is a pipeline whose components are open.
type assembly struct {
	options       Options
	brokerAddr    string
	dialBroker    func(context.Context, string) (net.Conn, error)
	brokerFailed  <-chan error
	reservedBytes int64
	letters       *deadletter.Writer
	replayer      *replayer
	exact         exactLanes

	sources  []opened[component.Source]
	channels []opened[component.Channel]
	sinks    []opened[component.Sink]

	shapers map[string]*shaper // by source

	queuedEvents, ackedEvents atomic.Int64
	statuses                  []namedStatus
	closers                   []func() error // in the order of opening
}

type opened[C any] struct {
	*part[C]
	component C
	log       *slog.Logger
	status    *component.Status
}

type namedStatus struct {
	name string
	*component.Status
}

func (p *part[C]) origin() deadletter.Origin { return deadletter.Origin{Kind: p.kind, Name: p.name} }

// assemble opens everything. The caller closes the assembly, also after an error.
func (a *assembly) assemble(p *Pipeline) error {
	lock, err := lockDataDir(a.options.DataDir)
	if err != nil {
		return err
	}
	a.closers = append(a.closers, lock.Close)
	warnOfForeignOwner(a.options.DataDir, a.options.Log)
	if err := p.refuseOrphans(a.options.DataDir); err != nil {
		return err
	}
	if err := a.openDeadLetters(int64(p.deadLetter.MaxSize)); err != nil {
		return err
	}
	if err := a.openBroker(p.broker); err != nil {
		return err
	}
	a.exact = p.exactLanes()
	// Channels open after sources so as to close before them: a closing channel still makes batches
	// safe, and the source must be there to save that.
	if a.sources, err = openParts(a, p.sources); err != nil {
		return err
	}
	if a.channels, err = openParts(a, p.channels); err != nil {
		return err
	}
	if a.sinks, err = openParts(a, p.sinks); err != nil {
		return err
	}
	if err := a.openShapers(); err != nil {
		return err
	}
	a.routeReplays()
	return nil
}

func (a *assembly) openDeadLetters(maxBytes int64) (err error) {
	store := deadletter.In(a.options.DataDir)
	if a.letters, err = store.NewWriter(maxBytes); err != nil {
		return fmt.Errorf("open the dead-letter store: %w", err)
	}
	log, status := a.observe(kindDeadLetter)
	a.replayer = &replayer{store: store, routes: map[deadletter.Origin]replayRoute{}, log: log, status: status}
	a.closers = append(a.closers, a.replayer.removeSafe)
	return nil
}

func (a *assembly) openBroker(settings component.Opener[Broker]) error {
	if settings == nil {
		return nil
	}
	log, status := a.observe(kindBroker)
	broker, err := settings.Open(component.Env{StateDir: filepath.Join(a.options.DataDir, kindBroker), Log: log, Status: status})
	if err != nil {
		return fmt.Errorf("broker: %w", err)
	}
	a.brokerAddr, a.dialBroker, a.reservedBytes, a.brokerFailed = broker.Addr(), broker.Dial, broker.ReservedBytes(), broker.Failed()
	a.closers = append(a.closers, broker.Close)
	return nil
}

func openParts[C any](a *assembly, parts []*part[C]) ([]opened[C], error) {
	var all []opened[C]
	for _, p := range parts {
		log, status := a.observe(p.origin().String())
		c, err := openExactly(a.exact, p, component.Env{
			Name:     p.name,
			StateDir: filepath.Join(typeDir(a.options.DataDir, p.kind, p.typeName), p.name),
			Once:     a.options.Once, Broker: a.brokerAddr, DialBroker: a.dialBroker, ReservedBytes: a.reservedBytes, Stdout: a.options.Stdout,
			Log: log, Status: status, DeadLetters: newLetterBox(a.letters, p.origin(), log, status),
		})
		if err != nil {
			return nil, p.blame(err)
		}
		if closer, ok := any(c).(interface{ Close() error }); ok && p.kind != kindSink {
			a.closers = append(a.closers, func() error { return p.blame(closer.Close()) })
		}
		all = append(all, opened[C]{p, c, log, status})
	}
	return all, nil
}

func (p *part[C]) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", p.origin(), err)
}

func (a *assembly) observe(name string) (*slog.Logger, *component.Status) {
	log := a.options.Log.With("block", name)
	status := component.NewStatus(log)
	a.statuses = append(a.statuses, namedStatus{name, status})
	return log, status
}

func (a *assembly) channelsNamed(names []hclconfig.ChannelName) []component.Channel {
	var channels []component.Channel
	for _, name := range names {
		i := slices.IndexFunc(a.channels, func(c opened[component.Channel]) bool { return c.name == string(name) })
		channels = append(channels, a.channels[i].component)
	}
	return channels
}

// shapingOrigin marks the letters of a source's interceptors and routes. Unlike the source's own, they are decoded.
func shapingOrigin(source string) deadletter.Origin {
	return deadletter.Origin{Kind: kindIntercept, Name: source}
}

func (a *assembly) openShapers() (err error) {
	a.shapers = map[string]*shaper{}
	for _, source := range a.sources {
		a.shapers[source.name], err = source.shaping.open(component.Env{
			Name: source.name, Log: source.log, Status: source.status,
			DeadLetters: newLetterBox(a.letters, shapingOrigin(source.name), source.log, source.status),
		})
		if err != nil {
			return source.blame(err)
		}
	}
	return nil
}

// emitterTo returns a way into the channels. shaper may be nil.
func (a *assembly) emitterTo(names []hclconfig.ChannelName, shaper *shaper, status *component.Status) *emitter {
	e := newEmitter(a.channelsNamed(names), status)
	e.queued, e.shaper, e.names = &a.queuedEvents, shaper, names
	return e
}

// routeReplays sends a sink's letters back to its channel alone, and a source's through its interceptors and routes.
func (a *assembly) routeReplays() {
	r := a.replayer
	for _, sink := range a.sinks {
		r.routes[sink.origin()] = replayRoute{a.emitterTo(sink.channels, nil, r.status), unchanged}
	}
	for _, source := range a.sources {
		route := replayRoute{a.emitterTo(source.channels, a.shapers[source.name], r.status), unchanged}
		r.routes[shapingOrigin(source.name)] = route
		if reviser, ok := source.component.(component.Reviser); ok {
			route.revise = reviser.Revise
		}
		r.routes[source.origin()] = route
	}
}

func (a *assembly) close() (err error) {
	for _, closer := range slices.Backward(a.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
