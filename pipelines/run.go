package pipelines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/internal/hclconfig"
)

// closeTimeout is how long components get to stop and save their state, after draining is over.
const closeTimeout = 5 * time.Second

// Options are the choices of one run. The zero value is ready to use.
type Options struct {
	// DataDir overrides the files' data_dir.
	DataDir string
	// Once ships what the sources hold now, and then returns.
	Once bool
	// Timeout, if set, bounds a run with Once.
	Timeout time.Duration
	// Log defaults to slog.Default, and Stdout to os.Stdout.
	Log    *slog.Logger
	Stdout io.Writer
	// Progress, if set, is told several times a second how many of the sources' bytes are delivered.
	Progress func(done, total int64)
}

// Run runs the pipeline until ctx ends, a component fails or, with Once, all is delivered.
//
// When ctx ends the sources stop, the channels drain for at most shutdown_timeout, and Run returns
// within five seconds more. What was not delivered is sent by the next run; only with Once is that
// an error.
func (p *Pipeline) Run(ctx context.Context, options Options) (err error) {
	options.Log = cmp.Or(options.Log, slog.Default())
	options.Stdout = cmp.Or[io.Writer](options.Stdout, os.Stdout)
	if options.DataDir, err = filepath.Abs(cmp.Or(options.DataDir, p.DataDir())); err != nil {
		return err
	}
	a := &assembly{options: options}
	if err := a.assemble(p); err != nil {
		return errors.Join(err, a.close())
	}
	r := &run{assembly: a, shutdownTimeout: p.top.ShutdownTimeout, draining: make(chan struct{})}
	return r.run(ctx)
}

// run is the life of an assembly. It passes through three stages, each with its own context.
type run struct {
	*assembly
	shutdownTimeout time.Duration
	draining        chan struct{}

	stopReading context.CancelCauseFunc // ends the sources, and starts the shutdown's clock
	giveUp      context.CancelCauseFunc // ends the wait for the channels to drain

	mu       sync.Mutex
	failures []error
}

func (r *run) run(ctx context.Context) error {
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	defer stopSending()
	waiting, giveUp := context.WithCancelCause(sending)
	defer giveUp(nil)
	reading, stopReading := context.WithCancelCause(ctx)
	defer stopReading(nil)
	r.stopReading, r.giveUp = stopReading, giveUp

	var helpers sync.WaitGroup
	helpers.Go(func() { r.keepTime(reading, waiting) })
	helpers.Go(func() { r.showProgress(sending) })
	r.startSinks(sending, &helpers)
	r.logStart()

	stopped := make(chan error, 1)
	go func() {
		r.readSources(reading)
		close(r.draining)
		r.drain(reading, waiting)
		giveUp(nil)
		stopSending()
		helpers.Wait()
		stopped <- r.close()
	}()
	<-waiting.Done()
	select {
	case err := <-stopped:
		r.fail(err)
	case <-time.After(closeTimeout):
		r.fail(fmt.Errorf("a component was still busy %v after it was told to stop; the next run recovers", closeTimeout))
	}
	r.logCounters()
	if r.options.Once {
		r.fail(r.losses())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(r.failures...)
}

// keepTime ends the waiting when Once times out, when a shutdown has had its time, or when the broker
// has failed.
func (r *run) keepTime(reading, waiting context.Context) {
	var timeout <-chan time.Time
	if r.options.Once && r.options.Timeout > 0 {
		timeout = time.After(r.options.Timeout)
	}
	stopping := reading.Done()
	var shutdownOver <-chan time.Time
	for {
		select {
		case <-stopping:
			r.options.Log.Info("stopping; a second signal ends the wait, and loses nothing that is on disk", "draining_for_at_most", r.shutdownTimeout)
			stopping, shutdownOver = nil, time.After(r.shutdownTimeout)
		case <-shutdownOver:
			r.abort(errors.New("the shutdown_timeout passed"))
			return
		case err := <-r.brokerFailed:
			r.fail(fmt.Errorf("broker: %w", err))
			r.abort(errors.New("the broker failed"))
			return
		case <-timeout:
			r.abort(fmt.Errorf("timed out after %v", r.options.Timeout))
			return
		case <-waiting.Done():
			return
		}
	}
}

// abort stops the run without draining.
func (r *run) abort(cause error) {
	cause = errors.Join(cause, r.troubles())
	r.stopReading(cause)
	r.giveUp(cause)
}

func (r *run) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures = append(r.failures, err)
}

func (r *run) startSinks(ctx context.Context, group *sync.WaitGroup) {
	teams := map[hclconfig.ChannelName]*team{}
	runs := make([]func(context.Context) error, len(r.sinks))
	for i, sink := range r.sinks {
		name, in := sink.channels[0], intake{r.channelsNamed(sink.channels)[0], r.draining, &r.ackedEvents}
		runs[i] = func(ctx context.Context) error { return sink.component.Run(ctx, in) }
		if slices.ContainsFunc(r.sinks, func(other opened[component.Sink]) bool { return other.part != sink.part && other.channels[0] == name }) {
			teams[name] = cmp.Or(teams[name], newTeam(in))
			runs[i] = teams[name].join(sink).run
		}
	}
	for i, sink := range r.sinks {
		group.Go(func() {
			if err := runs[i](ctx); err != nil {
				r.fail(sink.blame(err))
				r.abort(fmt.Errorf("%s failed", sink.origin()))
			}
		})
	}
}

// readSources returns when ctx has ended and the sources have stopped or, with Once, when they have
// all finished. Under Once, one source's failure does not keep the others from finishing.
func (r *run) readSources(ctx context.Context) {
	var group sync.WaitGroup
	read := func(err error) {
		r.fail(err)
		if err != nil && !r.options.Once {
			r.stopReading(err)
		}
	}
	for _, source := range r.sources {
		out := r.emitterTo(source.channels, r.shapers[source.name], source.status)
		group.Go(func() { read(source.blame(source.component.Run(ctx, out))) })
	}
	group.Go(func() { read(r.replayer.run(ctx, r.options.Once)) })
	group.Wait()
}

func (r *run) drain(reading, waiting context.Context) {
	cutShort := context.Cause(reading)
	for _, channel := range r.channels {
		if channel.component.Drain(waiting) != nil {
			cutShort = context.Cause(waiting)
			r.options.Log.Warn("stopping with undelivered events, which the next run sends", "block", channel.origin().String())
		}
	}
	for _, sink := range r.sinks {
		if holder, holds := sink.component.(component.Holder); holds && r.options.Once && cutShort == nil {
			if err := holder.Drain(waiting); err != nil {
				cutShort = cmp.Or(context.Cause(waiting), err)
			}
		}
	}
	if cutShort != nil && r.options.Once {
		r.fail(fmt.Errorf("not everything was shipped: %w", cutShort))
	}
}
