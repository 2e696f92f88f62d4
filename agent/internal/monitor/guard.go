package monitor

import (
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
)

// No one client can take all the connections, and so starve a probe.
const (
	maxConnections          = 512
	maxConnectionsPerClient = 64
)

// IsLoopback reports whether a host, with no port, can only mean this machine.
func IsLoopback(host string) bool {
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") || net.ParseIP(host).IsLoopback()
}

// guard holds for every path. On loopback it refuses other host names, or a web page could point a name of its own
// at this port and read the answers. A request with no name at all is no browser's.
func guard(next http.Handler, loopback bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")
		switch {
		case loopback && r.Host != "" && !IsLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "on loopback, the monitor answers only to the host names localhost, 127.0.0.1 and [::1]", http.StatusForbidden)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			header.Set("Allow", "GET, HEAD")
			http.Error(w, "the monitor is read-only", http.StatusMethodNotAllowed)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// clientAt takes an IPv6 network for one client, since a host can choose any address in it.
func clientAt(remoteAddr string) netip.Prefix {
	at, _ := netip.ParseAddrPort(remoteAddr) // net has written it
	addr := at.Addr().Unmap().WithZone("")
	return netip.PrefixFrom(addr, min(addr.BitLen(), 64)).Masked()
}

// census closes the connections that are over a limit.
type census struct {
	log *slog.Logger

	mu       sync.Mutex
	open     map[net.Conn]netip.Prefix
	byClient map[netip.Prefix]int
}

func newCensus(log *slog.Logger) *census {
	return &census{log: log, open: map[net.Conn]netip.Prefix{}, byClient: map[netip.Prefix]int{}}
}

func (c *census) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		if !c.enter(conn) {
			c.log.Warn("refused a connection", "client", conn.RemoteAddr(), "error", "too many are open")
			_ = conn.Close()
		}
	case http.StateClosed, http.StateHijacked:
		c.leave(conn)
	}
}

func (c *census) enter(conn net.Conn) bool {
	client := clientAt(conn.RemoteAddr().String())
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.open) >= maxConnections || c.byClient[client] >= maxConnectionsPerClient {
		return false
	}
	c.open[conn] = client
	c.byClient[client]++
	return true
}

func (c *census) leave(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if client, counted := c.open[conn]; counted {
		delete(c.open, conn)
		if c.byClient[client]--; c.byClient[client] == 0 {
			delete(c.byClient, client)
		}
	}
}

// errorLog gives a library's lines one message and an error, which is how the agent's log knows a flood.
func errorLog(to *slog.Logger) *log.Logger { return log.New(warner{to}, "", 0) }

type warner struct{ log *slog.Logger }

func (w warner) Write(line []byte) (int, error) {
	w.log.Warn("a request failed", "error", strings.TrimSpace(string(line)))
	return len(line), nil
}
