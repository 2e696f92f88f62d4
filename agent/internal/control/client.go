package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/millrace/millrace/agent/internal/shown"
	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/internal/system"
)

// MaxTapRate bounds a tap's events a second.
const MaxTapRate = 1000

const maxRefusalBytes = 4 << 10

// WrongRequest is the agent's answer to a request that makes no sense for its pipeline.
type WrongRequest string

func (w WrongRequest) Error() string { return string(w) }

// AskStatus asks the agent that runs with the data directory, which is absolute.
func AskStatus(ctx context.Context, dataDir string) (*Status, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	body, err := ask(ctx, dataDir, statusRoute)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var status Status
	if err := json.NewDecoder(body).Decode(&status); err != nil {
		return nil, explain(dataDir, err)
	}
	return &status, nil
}

// Tap is a sample of a running agent's events.
type Tap struct {
	body    io.Closer
	decoder *json.Decoder
}

// OpenTap returns once the agent has begun to sample. The arguments are those of live.Pipeline.Tap.
func OpenTap(ctx context.Context, dataDir string, blocks []string, perSecond int) (*Tap, error) {
	query := url.Values{"block": blocks, "rate": {strconv.Itoa(perSecond)}}
	body, err := ask(ctx, dataDir, tapRoute+"?"+query.Encode())
	if err != nil {
		return nil, err
	}
	return &Tap{body, json.NewDecoder(body)}, nil
}

// Next waits for an event.
func (t *Tap) Next() (e live.Event, err error) {
	err = t.decoder.Decode(&e)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, system.ErrReset) {
		err = errors.New("the agent has stopped")
	}
	return e, err
}

// Close ends the sampling.
func (t *Tap) Close() error { return t.body.Close() }

func ask(ctx context.Context, dataDir, route string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://agent"+route, nil)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, dataDir) },
		DisableKeepAlives: true, ResponseHeaderTimeout: patience,
	}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return nil, explain(dataDir, err)
	}
	if reply.StatusCode == http.StatusOK {
		return reply.Body, nil
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(reply.Body, maxRefusalBytes)) // what has come is enough
	switch reason := shown.Line(strings.TrimSpace(string(text))); reply.StatusCode {
	case http.StatusBadRequest:
		return nil, WrongRequest(reason)
	case http.StatusNotFound:
		return nil, errors.New("the running agent is of another release than this command; restart it")
	default:
		return nil, errors.New(reason)
	}
}

func explain(dataDir string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, system.ErrRefused):
		return fmt.Errorf("no agent is running with the data directory %s; if one was started with --data-dir, give that here too", dataDir)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("permission denied: only the agent's own user, or root, may ask it through the data directory %s", dataDir)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the agent with the data directory %s did not answer within %v; is its process suspended?", dataDir, patience)
	}
	return fmt.Errorf("ask the agent with the data directory %s: %w", dataDir, err)
}
