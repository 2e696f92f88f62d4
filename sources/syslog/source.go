package syslog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"sync"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/lines"
)

const (
	// lingerTime is how long a sender that keeps sending is still read after the stop.
	lingerTime = time.Second
	// graceTime is how long a full channel is waited for after the stop. It is less than what a
	// pipeline grants its components, even with a shutdown_timeout of zero.
	graceTime = 4 * time.Second
	// logInterval keeps a trouble that comes with every message or connection from flooding the log.
	logInterval = 5 * time.Second
)

// receiver is a bound socket.
type receiver interface {
	// run receives until ctx ends, and then takes what has already arrived.
	run(ctx context.Context, to *outlet) error
	addr() net.Addr
	close() error
}

type source struct {
	*settings
	env       component.Env
	format    *lines.MessageFormat
	zone      *time.Location
	graceTime time.Duration
	// receiver is nil with Env.Once.
	receiver receiver
}

func (s *settings) Open(env component.Env) (component.Source, error) {
	format, formatErr := lines.NewMessageFormat(s.Settings, env)
	zone, zoneErr := time.LoadLocation(s.TimeZone)
	if err := errors.Join(formatErr, zoneErr); err != nil {
		return nil, err
	}
	src := &source{settings: s, env: env, format: format, zone: zone, graceTime: graceTime}
	if env.Once {
		return src, nil // a port that is bound and never read would swallow messages
	}
	var err error
	if src.receiver, err = src.bind(); err != nil {
		if errors.Is(err, fs.ErrPermission) && s.Protocol != overUnix {
			err = fmt.Errorf("%w; a port below 1024 needs root or CAP_NET_BIND_SERVICE", err)
		}
		return nil, fmt.Errorf("can't receive syslog on %s: %w", s.Listen, err)
	}
	env.Log.Info("listening for syslog", "protocol", s.Protocol, "address", src.receiver.addr().String(), "tls", s.TLS != nil)
	return src, nil
}

func (s *source) bind() (receiver, error) {
	switch s.Protocol {
	case overUDP:
		return listenUDP(s)
	case overUnix:
		return listenUnix(s)
	}
	return listenTCP(s)
}

func (s *source) Run(ctx context.Context, out component.Emitter) error {
	if s.receiver == nil {
		return nil
	}
	emitting, cancel := outlive(ctx, s.graceTime)
	defer cancel()
	to := &outlet{ctx: emitting, out: out, status: s.env.Status}
	err := s.receiver.run(ctx, to)
	if counters := s.env.Status.Counters(); counters["lost_events"]+counters["lost_bytes"] > 0 {
		s.env.Log.Error("messages that had arrived were lost at the stop: a channel stayed full, or a sender kept sending",
			"events", counters["lost_events"], "bytes", counters["lost_bytes"])
	}
	return err
}

func (s *source) Revise(ctx context.Context, letters *event.Batch) (*event.Batch, error) {
	return s.format.Revise(ctx, letters)
}

func (s *source) Close() error {
	if s.receiver == nil {
		return nil
	}
	if err := s.receiver.close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

// outlive returns a context that ends some time after ctx.
func outlive(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return longer, func() { forget(); cancel() }
}

// outlet is the workers' way into the pipeline. Once its ctx has ended, it counts what it is given
// as lost, so that receivers need no second way to stop.
type outlet struct {
	ctx    context.Context
	status *component.Status

	mu  sync.Mutex // all batches are of one stream, and so take turns
	out component.Emitter
}

func (o *outlet) emit(b *event.Batch) {
	events, bytes := b.Len(), b.Size()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.out.Emit(o.ctx, b, func() {}) != nil {
		o.lose(events, bytes)
	}
}

func (o *outlet) lose(events, bytes int) {
	if events+bytes > 0 {
		o.status.Count("lost_events", int64(events))
		o.status.Count("lost_bytes", int64(bytes))
	}
}
