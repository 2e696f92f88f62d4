package http

import (
	"context"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/listen"
)

// refusal is any answer but success. It is an error so that it can pass through readers and decoders.
type refusal struct {
	status int
	cause  string
}

func (r *refusal) Error() string { return r.cause }

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

var (
	errFull   = refuse(http.StatusServiceUnavailable, "a channel is full, or the agent is stopping; send the request again")
	errUnsafe = refuse(http.StatusGatewayTimeout, "the events are queued but not yet safe; send them again, which may repeat them")
)

// adviceFor holds the header that tells a sender what to do about a status.
var adviceFor = map[int][2]string{
	http.StatusUnauthorized:       {"WWW-Authenticate", "Bearer"},
	http.StatusMethodNotAllowed:   {"Allow", "POST, PUT"},
	http.StatusServiceUnavailable: {"Retry-After", "1"},
	http.StatusGatewayTimeout:     {"Retry-After", "5"},
}

type handler struct {
	*source
	// room is the bytes of bodies that may be held.
	room *semaphore.Weighted
	// turn is held to use parser and out. So only one request at a time exists as a batch outside the channels.
	turn   *semaphore.Weighted
	parser *parser
	out    component.Emitter
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr) // the server took it from a TCP connection
	peer := listen.PeerName(remote.Addr())
	events, no := h.take(r, peer)
	if no == nil {
		h.env.Status.Count("accepted_requests", 1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, "{\"accepted\":%d}\n", events)
		return
	}
	h.env.Status.Count("refused_requests", 1)
	h.env.Log.Warn("refused a request", "peer", peer, "status", no.status, "cause", no.cause)
	if advice, ok := adviceFor[no.status]; ok {
		w.Header().Set(advice[0], advice[1])
	}
	http.Error(w, no.cause, no.status)
}

// take returns how many events the request held, once they are safe.
func (h *handler) take(r *http.Request, peer string) (int, *refusal) {
	if !h.admits(r) {
		return 0, refuse(http.StatusUnauthorized, `the request needs the header "Authorization: Bearer TOKEN", with this source's token`)
	}
	if r.Method != http.MethodPost && r.Method != http.MethodPut {
		return 0, refuse(http.StatusMethodNotAllowed, "send events with POST")
	}
	body := &body{room: h.room, maxBytes: int64(h.MaxRequestSize)}
	defer body.release()
	if no := body.read(r); no != nil {
		return 0, no
	}
	in := input{data: body.data, peer: peer, path: r.URL.EscapedPath()}
	in.isJSON, in.charset = describe(h.Format, r.Header.Get("Content-Type"), body.data)
	safe := make(chan struct{})
	events, letters, no := h.emit(r.Context(), in, func() { close(safe) })
	defer letters.release()
	if no != nil {
		return 0, no
	}
	ctx, cancel := context.WithTimeout(r.Context(), h.AckTimeout)
	defer cancel()
	if letters.store(ctx, h.env.DeadLetters) != nil {
		return 0, errUnsafe
	}
	select {
	case <-safe:
		return events, nil
	case <-ctx.Done():
		return 0, errUnsafe
	}
}

func (h *handler) admits(r *http.Request) bool {
	if h.Token == nil {
		return true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(strings.TrimSpace(token)), []byte(*h.Token)) == 1
}

// emit leaves the dead letters to its caller, so that a refused request stores none.
func (h *handler) emit(request context.Context, in input, commit func()) (int, letters, *refusal) {
	waiting, cancel := context.WithTimeout(request, h.FullTimeout)
	defer cancel()
	if h.turn.Acquire(waiting, 1) != nil {
		return 0, nil, errFull
	}
	defer h.turn.Release(1)
	b, letters, no := h.parser.parse(request, in)
	if no != nil {
		return 0, letters, no
	}
	// The wait begins anew, or a request that is slow to parse would never be taken.
	emitting, cancel := context.WithTimeout(request, h.FullTimeout)
	defer cancel()
	if h.out.Emit(emitting, b, commit) != nil {
		return 0, letters, errFull
	}
	return h.parser.events, letters, nil
}
