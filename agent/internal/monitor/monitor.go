// Package monitor is the HTTP port of the monitor block: metrics, health, profiles and the console, behind one set of
// guards. See docs/monitoring.md.
package monitor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"time"

	"github.com/millrace/millrace/agent/internal/brokerview"
	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/internal/takeover"
)

const (
	maxHeaderBytes = 32 << 10
	readTimeout    = 10 * time.Second // for TLS's handshake, and for a request
	writeTimeout   = 30 * time.Second // a profile extends it by its own length
	idleTimeout    = 2 * time.Minute  // longer than the usual gaps between scrapes
	// closeGrace is what requests under way get at the end.
	closeGrace = 500 * time.Millisecond
)

// Config is the monitor block.
type Config struct {
	Listen string
	// Users are passwords by name. There must be some unless Listen is on loopback.
	Users map[string]string
	TLS   *tls.Config // nil for plain HTTP
	Pprof bool
	// Version is the agent's.
	Version string
	Log     *slog.Logger
}

// Subject is what a Server shows.
type Subject struct {
	Pipeline live.Pipeline
	Viewer   *brokerview.Viewer
	// Console gets the paths that are not the server's own.
	Console http.Handler
}

// Server is a bound port.
type Server struct {
	config   Config
	listener net.Listener
	loopback bool
	http     *http.Server
	serving  sync.WaitGroup
}

// Listen binds the port. Clients wait until Serve.
func Listen(config Config) (*Server, error) {
	listener, err := takeover.ListenTCP(config.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; set listen in the monitor block to another address", err)
	}
	// The address that was bound decides, since a name may resolve to anything.
	loopback := listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	if !loopback && len(config.Users) == 0 {
		return nil, errors.Join(fmt.Errorf("%s is beyond loopback, so the monitor block needs users", listener.Addr()), listener.Close())
	}
	if config.TLS != nil {
		listener = tls.NewListener(listener, config.TLS)
	}
	return &Server{config: config, listener: listener, loopback: loopback, http: &http.Server{
		MaxHeaderBytes: maxHeaderBytes, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		ConnState: newCensus(config.Log).track, ErrorLog: errorLog(config.Log), DisableGeneralOptionsHandler: true,
	}}, nil
}

// Addr returns the address that was bound.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Serve returns at once. Call it once at most.
func (s *Server) Serve(subject Subject) {
	s.http.Handler = s.routes(subject)
	scheme := "http://"
	if s.config.TLS != nil {
		scheme = "https://"
	}
	s.config.Log.Info("the console and the metrics are served", "url", scheme+s.Addr()+"/", "login", len(s.config.Users) > 0)
	s.serving.Go(func() {
		if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.config.Log.Error("the monitor's port has failed; the pipeline goes on", "error", err)
		}
	})
}

// Close frees the port, and cuts off the requests that do not end promptly.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	_ = s.http.Shutdown(ctx) // none of these errors says more than that something was cut off, or closed already
	_ = s.http.Close()
	_ = s.listener.Close()
	s.serving.Wait()
}

func (s *Server) routes(subject Subject) http.Handler {
	logins := newLogins(s.config.Users, s.config.Log)

	private := http.NewServeMux()
	private.Handle("/", subject.Console)
	private.Handle("/metrics", metricsHandler(&collector{subject, s.config.Version, logins}, s.config.Log))
	if s.config.Pprof {
		private.HandleFunc("/debug/pprof/", pprof.Index)
		private.HandleFunc("/debug/pprof/profile", pprof.Profile)
		private.HandleFunc("/debug/pprof/trace", pprof.Trace)
	} else {
		private.HandleFunc("/debug/pprof/", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "profiles are off; set pprof = true in the monitor block", http.StatusNotFound)
		})
	}

	all := http.NewServeMux()
	all.Handle("/", logins.require(private))
	all.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	all.HandleFunc("/readyz", func(w http.ResponseWriter, r *http.Request) {
		writeReadiness(w, subject.observe().obstacles(), logins.judge(r) == admitted)
	})
	return guard(all, s.loopback)
}

// observation is what can be known without asking the cluster.
type observation struct {
	live.Snapshot
	broker *broker.Stats // nil while none is open
}

func (s Subject) observe() observation {
	o := observation{Snapshot: s.Pipeline.Snapshot()}
	if b, open := o.OpenBroker.(interface{ Stats() broker.Stats }); open {
		o.broker = new(b.Stats())
	}
	return o
}
