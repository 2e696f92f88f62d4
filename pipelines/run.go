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
	"sync"
	"time"

	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/pipelines/component"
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
	// Reload asks for the pipeline's files to be read again. It is not received from during a start or a reload,
	// so give it a buffer of one. With Once, it is logged and nothing else.
	Reload <-chan struct{}
}

// Run runs the pipeline until ctx ends, a component fails or, with Once, all is delivered.
//
// When ctx ends the sources stop, the channels drain for at most shutdown_timeout, and Run returns
// within five seconds more. What was not delivered is sent by the next run; only with Once is that
// an error.
func (p *Pipeline) Run(ctx context.Context, options Options) (err error) {
	options.Log = cmp.Or(options.Log, slog.Default())
	options.Stdout = cmp.Or[io.Writer](options.Stdout, os.Stdout)
	dataDirIsFixed := options.DataDir != ""
	if options.DataDir, err = filepath.Abs(cmp.Or(options.DataDir, p.DataDir())); err != nil {
		return err
	}
	a := &assembly{options: options, hooks: live.HooksOf(ctx), board: newBoard(options.DataDir, p)}
	if err := a.assemble(p); err != nil {
		return errors.Join(err, a.close())
	}
	return (&run{assembly: a, dataDirIsFixed: dataDirIsFixed}).run(ctx)
}

// run is the life of an assembly. It passes through three stages, each with its own context.
type run struct {
	*assembly
	// dataDirIsFixed says that the files' data_dir does not count.
	dataDirIsFixed bool

	reading, sending context.Context
	// draining ends when the sources have stopped.
	draining         context.Context
	readers, senders sync.WaitGroup

	stopReading context.CancelCauseFunc // ends the sources, and starts the shutdown's clock
	giveUp      context.CancelCauseFunc // ends the wait for the channels to drain

	mu       sync.Mutex
	failures []error
}

func (r *run) run(ctx context.Context) error {
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	defer stopSending()
	draining, startDraining := context.WithCancel(sending)
	defer startDraining()
	waiting, giveUp := context.WithCancelCause(sending)
	defer giveUp(nil)
	reading, stopReading := context.WithCancelCause(ctx)
	defer stopReading(nil)
	r.reading, r.sending, r.draining, r.stopReading, r.giveUp = reading, sending, draining, stopReading, giveUp

	var helpers sync.WaitGroup
	helpers.Go(func() { r.keepTime(ctx, reading, waiting) })
	helpers.Go(func() { r.showProgress(sending) })
	helpers.Go(func() { r.board.keepSampling(sending) })
	r.logStart()
	r.start(r.board.graph())
	r.readers.Go(func() { r.noteRead(r.replayer.run(reading, r.options.Once)) })
	r.enter(live.Running)

	stopped := make(chan error, 1)
	go func() {
		r.serve()
		r.enter(live.Stopping)
		r.readers.Wait()
		startDraining()
		r.drain(reading, waiting)
		giveUp(nil)
		stopSending()
		r.senders.Wait()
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
	r.logCounters(r.board.accounts())
	if r.options.Once {
		r.fail(r.losses())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(r.failures...)
}

func (r *run) enter(phase live.Phase) {
	r.board.update(func() { r.board.phase = phase })
	if r.hooks.OnPhase != nil {
		r.hooks.OnPhase(phase)
	}
}

// serve reloads when asked, and returns when the sources are to stop or, with Once, have all finished.
func (r *run) serve() {
	finished := make(chan struct{})
	if r.options.Once {
		go func() { r.readers.Wait(); close(finished) }()
	}
	for requests := r.options.Reload; r.reading.Err() == nil; {
		select {
		case _, open := <-requests:
			switch {
			case !open:
				requests = nil
			case r.options.Once:
				r.options.Log.Warn("not reloading: a run with --once keeps the pipeline that it began with")
			case r.reading.Err() == nil:
				r.reload()
			}
		case <-r.reading.Done():
		case <-finished:
			return
		}
	}
}

// keepTime ends the waiting when Once times out, when a shutdown has had its time, or when the broker
// has failed. asked ends when the caller asks for the stop.
func (r *run) keepTime(asked, reading, waiting context.Context) {
	var timeout <-chan time.Time
	if r.options.Once && r.options.Timeout > 0 {
		timeout = time.After(r.options.Timeout)
	}
	stopping := reading.Done()
	var shutdownOver <-chan time.Time
	for {
		select {
		case <-stopping:
			patience := r.board.graph().plan.top.ShutdownTimeout
			message := "stopping after a failure"
			if asked.Err() != nil {
				message = "stopping; a second signal ends the wait, and loses nothing that is on disk"
			}
			r.options.Log.Info(message, "draining_for_at_most", patience)
			stopping, shutdownOver = nil, time.After(patience)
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

func (r *run) drain(reading, waiting context.Context) {
	cutShort, g := context.Cause(reading), r.board.graph()
	for _, channel := range inOrder(g.plan.channels, g.channels) {
		if channel.component.Drain(waiting) != nil {
			cutShort = context.Cause(waiting)
			r.options.Log.Warn("stopping with undelivered events, which the next run sends", "block", channel.id())
		}
	}
	for _, sink := range inOrder(g.plan.sinks, g.sinks) {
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
