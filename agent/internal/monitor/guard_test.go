package monitor

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/componenttest"
)

var (
	privatePaths = []string{"/", "/topics", "/metrics", "/debug/pprof/", "/debug/pprof/heap", "/healthz/more", "/healthz/../metrics", "/healthz/%2e%2e/metrics"}
	allPaths     = append([]string{"/healthz", "/readyz"}, privatePaths...)
	users        = map[string]string{"admin": "s3cret:密码", "运维": "other"}
)

func host(name string) func(*http.Request) { return func(r *http.Request) { r.Host = name } }

func TestOnLoopbackOnlyLoopbackNamesAreAnswered(t *testing.T) {
	r := serve(t, Config{Pprof: true}, running())
	for _, path := range allPaths {
		for _, name := range []string{"localhost", "LocalHost:8048", "localhost.:1", "127.0.0.1:8048", "127.8.9.1", "[::1]:8048", "[::1]"} {
			equal(t, name+path, r.get(path, host(name)).status, http.StatusOK)
		}
		for _, name := range []string{"site.example", "localhost.site.example:8048", "127.0.0.1.site.example", "notlocalhost", "0.0.0.0:8048", "192.0.2.1"} {
			equal(t, name+path, r.get(path, host(name)).status, http.StatusForbidden)
		}
	}
}

func TestBeyondLoopbackAnyNameIsAnsweredAfterALogin(t *testing.T) {
	r := listen(t, Config{Users: users, Pprof: true})
	r.loopback = false
	r.Serve(running().subject())
	for _, path := range privatePaths {
		refused := r.get(path, host("logs.example"))
		equal(t, path+" with no login", refused.status, http.StatusUnauthorized)
		equal(t, "the browser is asked for one", strings.HasPrefix(refused.header.Get("WWW-Authenticate"), "Basic "), true)
		for name, password := range users {
			equal(t, path+" as "+name, r.get(path, host("logs.example"), as(name, password)).status, http.StatusOK)
		}
	}
	equal(t, "/healthz with no login", r.get("/healthz").body, "ok\n")
	equal(t, "/readyz with no login", r.get("/readyz").body, "ready\n")
}

func TestAPortBeyondLoopbackIsNotOpenedWithoutUsers(t *testing.T) {
	if _, err := Listen(Config{Listen: ":0"}); err == nil || !strings.Contains(err.Error(), "needs users") {
		t.Errorf("got %v", err)
	}
}

func TestWrongLoginsAreRefusedCountedAndNotLogged(t *testing.T) {
	r := serve(t, Config{Users: users}, running())
	wrong := [][2]string{{"admin", ""}, {"", ""}, {"admin", "other"}, {"Admin", users["admin"]}, {"admin", "s3cret"}, {users["admin"], "typo"}}
	for _, login := range wrong {
		equal(t, fmt.Sprint(login), r.get("/", as(login[0], login[1])).status, http.StatusUnauthorized)
	}
	equal(t, "the count", r.scrape(as("admin", users["admin"]))["millrace_monitor_failed_logins_total"], float64(len(wrong)))
	equal(t, "failures in the log", strings.Count(r.logged(), "a login failed"), len(wrong))
	equal(t, "a password is in the log", strings.Contains(r.logged(), "s3cret"), false)
}

func TestGuessingIsSlowedOnEveryPathThatTellsAPassword(t *testing.T) {
	r := serve(t, Config{Users: users}, running())
	agenttest.WaitFor(t, "guesses at /readyz to count", func() bool {
		r.get("/readyz", as("admin", "guess"))
		return r.get("/metrics", as("admin", users["admin"])).status == http.StatusTooManyRequests
	})
	equal(t, "a probe meanwhile", r.get("/readyz").status, http.StatusOK)
}

func TestAGuesserGetsOneTryInEachGapAndHoldsUpNobodyElse(t *testing.T) {
	l, now := newLogins(users, slog.New(slog.DiscardHandler)), time.Now()
	l.now = func() time.Time { return now }
	for i := range guessesAtOnce {
		equal(t, "an early guess", l.ration(fmt.Sprintf("[2001:db8::%d]:%d", i, 1000+i), false), unknown)
	}
	const guesser = "[2001:db8::ffff]:1"
	equal(t, "one more from that network", l.ration(guesser, false), heldOff)
	equal(t, "the right password from there", l.ration(guesser, true), heldOff)
	others := 0
	for i := range 10 {
		if l.ration(fmt.Sprintf("192.0.2.%d:1", i), true) == admitted {
			others++
		}
	}
	equal(t, "others log in, but for a rare one with the same allowance", others >= 8, true)
	now = now.Add(guessGap + time.Millisecond)
	equal(t, "the right password after a gap", l.ration(guesser, true), admitted)
	equal(t, "a guess after it", l.ration(guesser, false), unknown)
	equal(t, "and a second", l.ration(guesser, false), heldOff)
}

func TestOnlyReadingIsAllowed(t *testing.T) {
	r := serve(t, Config{Pprof: true}, running())
	for _, path := range allPaths {
		for method, want := range map[string]int{"HEAD": 200, "POST": 405, "PUT": 405, "DELETE": 405, "OPTIONS": 405, "TRACE": 405} {
			got := r.get(path, func(r *http.Request) { r.Method = method })
			equal(t, method+" "+path, got.status, want)
			equal(t, "sniffing", got.header.Get("X-Content-Type-Options"), "nosniff")
		}
	}
}

func TestProfilesAreServedOnlyWhenAskedFor(t *testing.T) {
	const path = "/debug/pprof/goroutine?debug=1"
	off := serve(t, Config{}, running()).get(path)
	equal(t, "off", off.status == http.StatusNotFound && strings.Contains(off.body, "pprof = true"), true)
	equal(t, "on", strings.HasPrefix(serve(t, Config{Pprof: true}, running()).get(path).body, "goroutine profile:"), true)
}

func TestLargeHeadersAreRefused(t *testing.T) {
	r := serve(t, Config{}, running())
	for size, want := range map[int]int{maxHeaderBytes / 2: http.StatusOK, 2 * maxHeaderBytes: http.StatusRequestHeaderFieldsTooLarge} {
		equal(t, "the status", r.get("/", func(r *http.Request) { r.Header.Set("Cookie", strings.Repeat("x", size)) }).status, want)
	}
}

func TestAClientsConnectionsAreLimitedUntilItClosesSome(t *testing.T) {
	r := serve(t, Config{}, running())
	answers := func() (net.Conn, bool) {
		conn, err := net.Dial("tcp", r.Addr())
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, _ = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
		_, err = conn.Read(make([]byte, 1024))
		return conn, err == nil
	}
	first, _ := answers()
	for i := 2; i <= maxConnectionsPerClient+2; i++ {
		_, answered := answers()
		equal(t, fmt.Sprint("connection ", i), answered, i <= maxConnectionsPerClient)
	}
	must(t, first.Close())
	agenttest.WaitFor(t, "room for another", func() bool { _, answered := answers(); return answered })
}

func TestTLS(t *testing.T) {
	_, certificate := componenttest.Identity(t)
	r := serve(t, Config{TLS: &tls.Config{Certificates: []tls.Certificate{certificate}}}, running())
	equal(t, "plain HTTP", r.get("/").status, http.StatusBadRequest)
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate.Leaf)
	r.url, r.client.Transport = "https://"+r.Addr(), &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: trusted}}
	equal(t, "HTTPS", r.get("/").body, "the console")
}

func TestCloseFreesThePortWhetherOrNotItServed(t *testing.T) {
	config := Config{Listen: agenttest.FreeAddr(t), Log: slog.New(slog.DiscardHandler)}
	for _, serves := range []bool{false, true, false} {
		server, err := Listen(config)
		must(t, err)
		if serves {
			server.Serve(running().subject())
		}
		server.Close()
	}
}
