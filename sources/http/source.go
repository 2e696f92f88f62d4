package http

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/semaphore"

	"github.com/millrace/millrace/internal/takeover"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/lines"
	"github.com/millrace/millrace/sources/internal/listen"
	"github.com/millrace/millrace/sources/internal/outlet"
)

const (
	maxHeaderBytes = 64 << 10
	// heldRequests is how many bodies of max_request_size are in memory at most.
	heldRequests = 4
	// At the stop, requests have finishTime to become safe, and then answerTime to be told otherwise.
	finishTime = 3 * time.Second
	answerTime = outlet.GraceTime - finishTime
)

type source struct {
	*settings
	// env has a log that senders can't flood.
	env     component.Env
	reviser *lines.Format
	// listener is nil with Env.Once.
	listener net.Listener
}

func (s *settings) Open(env component.Env) (component.Source, error) {
	reviser, err := lines.NewFileFormat(s.FileSettings, false, env)
	if err != nil {
		return nil, err
	}
	src := &source{settings: s, env: listen.Hushed(env), reviser: reviser}
	if env.Once {
		return src, nil
	}
	if src.listener, err = s.bind(env.Log); err != nil {
		return nil, fmt.Errorf("can't receive HTTP on %s: %w", s.Listen, err)
	}
	env.Log.Info("listening for HTTP", "address", src.listener.Addr().String(), "tls", s.TLS != nil)
	return src, nil
}

func (s *settings) bind(log *slog.Logger) (_ net.Listener, err error) {
	var config *tls.Config
	if s.TLS != nil {
		if config, err = s.TLS.Config(log); err != nil {
			return nil, err
		}
	}
	listener, err := takeover.ListenTCP(s.Listen)
	if err != nil {
		return nil, listen.PortError(err)
	}
	if listener = netutil.LimitListener(listener, s.MaxConnections); config != nil {
		listener = tls.NewListener(listener, config)
	}
	return listener, nil
}

func (s *source) Run(ctx context.Context, out component.Emitter) error {
	if s.listener == nil {
		return nil
	}
	finishing, cancelFinishing := outlet.Outlive(ctx, finishTime)
	defer cancelFinishing()
	h := &handler{
		source: s, out: out, parser: newParser(s.FileSettings, s.env),
		room: semaphore.NewWeighted(heldRequests * int64(s.MaxRequestSize)), turn: semaphore.NewWeighted(1),
	}
	server := &http.Server{
		Handler: h, MaxHeaderBytes: maxHeaderBytes, ReadTimeout: s.ReadTimeout, IdleTimeout: s.IdleTimeout,
		WriteTimeout: 2*s.ReadTimeout + s.FullTimeout + s.AckTimeout,
		BaseContext:  func(net.Listener) context.Context { return finishing },
		ErrorLog:     slog.NewLogLogger(s.env.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	defer server.Close()
	select {
	case err := <-failed:
		return fmt.Errorf("receive HTTP on %s: %w", s.Listen, err)
	case <-ctx.Done():
	}
	answering, cancel := outlet.Outlive(finishing, answerTime)
	defer cancel()
	_ = server.Shutdown(answering) // a sender that is cut off has no answer, and so keeps its events
	return nil
}

func (s *source) Revise(ctx context.Context, letters *event.Batch) (*event.Batch, error) {
	return s.reviser.Revise(ctx, letters)
}

func (s *source) Close() error {
	if s.listener == nil {
		return nil
	}
	if err := s.listener.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}
