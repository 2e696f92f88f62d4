package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/netutil"

	"github.com/millrace/millrace/agent/internal/shown"
	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/internal/optional"
)

// The routes carry the protocol's version, since a package's upgrade replaces the command before the agent.
const (
	statusRoute = "/v1/status"
	tapRoute    = "/v1/tap"
)

const (
	maxTaps        = 8
	maxConnections = 32
	// patience bounds each side's wait for the other, but for a tap's events.
	patience = 10 * time.Second
)

// Status is a snapshot with the files of its sources.
type Status struct {
	live.Snapshot
	// Files are by the source's name.
	Files map[string][]optional.FileProgress `json:"files"`
}

type server struct {
	pipeline live.Pipeline
	taps     chan struct{}
}

// Serve answers for the pipeline until stop is called. The caller holds the lock of its data directory.
func Serve(pipeline live.Pipeline, log *slog.Logger) (stop func() error, err error) {
	dataDir := pipeline.Snapshot().DataDir
	listener, err := listen(dataDir)
	if err != nil {
		return nil, err
	}
	s, routes := &server{pipeline, make(chan struct{}, maxTaps)}, http.NewServeMux()
	routes.HandleFunc("GET "+statusRoute, s.status)
	routes.HandleFunc("GET "+tapRoute, s.tap)
	web := &http.Server{
		Handler: routes, ReadHeaderTimeout: patience, WriteTimeout: patience, IdleTimeout: patience,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := web.Serve(netutil.LimitListener(listener, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
			log.Warn("the control socket has failed, so 'agent status' and 'agent tap' can't reach this agent", "error", err)
		}
	}()
	return func() error {
		err := web.Close()
		<-ended
		return errors.Join(err, unlink(dataDir))
	}, nil
}

func (s *server) status(w http.ResponseWriter, _ *http.Request) {
	status := Status{s.pipeline.Snapshot(), map[string][]optional.FileProgress{}}
	for _, block := range status.Blocks {
		if block.Kind != "source" {
			continue
		}
		for _, file := range s.pipeline.Files(block.Name) {
			if !utf8.ValidString(file.Path) { // JSON would make all such names look alike
				file.Path = shown.Line(file.Path)
			}
			status.Files[block.Name] = append(status.Files[block.Name], file)
		}
	}
	_ = json.NewEncoder(w).Encode(status) // fails only if the asker has gone
}

func (s *server) tap(w http.ResponseWriter, r *http.Request) {
	select {
	case s.taps <- struct{}{}:
		defer func() { <-s.taps }()
	default:
		http.Error(w, fmt.Sprintf("%d taps are open already, which is the limit; end one", maxTaps), http.StatusTooManyRequests)
		return
	}
	perSecond, _ := strconv.Atoi(r.URL.Query().Get("rate"))
	if perSecond < 1 || perSecond > MaxTapRate {
		http.Error(w, fmt.Sprintf("the rate is from 1 to %d events a second", MaxTapRate), http.StatusBadRequest)
		return
	}
	blocks, err := resolve(r.URL.Query()["block"], s.pipeline.Snapshot().Blocks)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	events, err := s.pipeline.Tap(r.Context(), blocks, perSecond)
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	// A reader may pause, as a pager does. The pipeline then drops what finds events full.
	reply, encoder := http.NewResponseController(w), json.NewEncoder(w)
	if errors.Join(reply.SetWriteDeadline(time.Time{}), reply.Flush()) != nil {
		return
	}
	for e := range events {
		if encoder.Encode(e) != nil || len(events) == 0 && reply.Flush() != nil {
			return
		}
	}
}

// resolve returns the ids of the named blocks. A name needs no kind if only one block has it.
func resolve(names []string, blocks []live.Block) (ids []string, err error) {
	if !slices.ContainsFunc(blocks, func(b live.Block) bool { return b.Name != "" }) {
		return nil, errors.New("the pipeline has no source, channel or sink; 'agent consume' reads a broker's topics")
	}
	for _, name := range names {
		var meant, all []string
		for _, b := range blocks {
			if b.Kind == "broker" {
				continue
			}
			if all = append(all, b.ID()); name == b.ID() || name == b.Name && name != "" {
				meant = append(meant, b.ID())
			}
		}
		switch {
		case len(meant) == 0:
			return nil, fmt.Errorf("the running pipeline has no block %q, only %s", name, strings.Join(all, ", "))
		case len(meant) > 1:
			return nil, fmt.Errorf("%q could be %s; write one of those", name, strings.Join(meant, " or "))
		}
		ids = append(ids, meant[0])
	}
	return ids, nil
}
