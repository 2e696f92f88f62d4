package http

import (
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/sinks/internal/sinktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// server keeps the lines of each POST that answer gives a 200 for.
type server struct {
	*httptest.Server
	mu       sync.Mutex
	requests int
	lines    []string
}

type answer func(w http.ResponseWriter, r *http.Request, n int, body string) (status int)

func newServer(t *testing.T, answer answer) *server {
	s := new(server)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var from io.Reader = r.Body
		if r.Header.Get("Content-Encoding") == "gzip" {
			from, _ = gzip.NewReader(r.Body)
		}
		body, _ := io.ReadAll(from)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests++
		status := answer(w, r, s.requests, string(body))
		if status == http.StatusOK && r.Method == http.MethodPost {
			s.lines = append(s.lines, strings.Split(strings.TrimSuffix(string(body), "\n"), "\n")...)
		}
		w.WriteHeader(status)
		fmt.Fprint(w, "you sent ", r.URL, " with ", r.Header.Get("Authorization"), " and ", r.Header.Get("X-Key"))
	}))
	t.Cleanup(s.Close)
	return s
}

func start(t *testing.T, settings string, answer answer) (*server, *sinktest.Rig) {
	s := newServer(t, answer)
	s.Start()
	r := sinktest.Open(t, Type(), fmt.Sprintf("url = %q\nformat = \"text\"\n%s", s.URL+"/in", settings))
	return s, r
}

func (s *server) got() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.lines)
}

func (s *server) expect(t *testing.T, want ...string) {
	t.Helper()
	if lines := s.got(); !slices.Equal(lines, want) {
		t.Errorf("the server has %.50q, want %.50q", lines, want)
	}
}

func TestJSONLinesGoOverTLSWithTheirHeaders(t *testing.T) {
	file, certificate := componenttest.Identity(t)
	s := newServer(t, func(_ http.ResponseWriter, r *http.Request, _ int, _ string) int {
		if got := fmt.Sprint(r.Header["Authorization"], r.Header["X-Key"], r.Header["Content-Type"], r.Header["Content-Encoding"]); got != "[Bearer t] [k] [application/x-ndjson] [gzip]" {
			t.Errorf("the headers are %s", got)
		}
		return 200
	})
	s.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: componenttest.Trusting(certificate)}
	s.StartTLS()
	r := sinktest.Open(t, Type(), fmt.Sprintf("url = %q\ntoken = \"t\"\nheaders = { x-key = \"k\" }\ncompression = \"gzip\"\ntls {\nca_file = %[2]q\ncert_file = %[2]q\n}", s.URL, file))
	r.Run()
	r.Deliver(componenttest.Batch("a\nb", "\xd6\xd0"))
	if lines := s.got(); len(lines) != 2 || !strings.HasPrefix(lines[0], `{"body":"a\nb","time":`) ||
		!strings.HasPrefix(lines[1], `{"body":"\ufffd\ufffd","body_base64":"1tA=",`) || !strings.Contains(lines[1], `"basename":"app.log"`) {
		t.Errorf("got %q", lines)
	}
}

func TestABadOrLargeEventCostsOnlyItself(t *testing.T) {
	s, r := start(t, `batch_size = "1KiB"`, func(_ http.ResponseWriter, _ *http.Request, _ int, body string) int {
		switch {
		case len(body) > 1024 && strings.Count(body, "\n") > 1:
			t.Errorf("a request has %d bytes", len(body))
		case len(body) > 300:
			return 413
		case strings.Contains(body, "bad"):
			return 422
		}
		return 200
	})
	var good []string
	for i := range 400 {
		good = append(good, fmt.Sprint("line ", i))
	}
	r.Add(componenttest.Batch(slices.Concat(good[:50], []string{"bad"}, good[50:200])...))
	r.Add(componenttest.Batch(slices.Concat(good[200:300], []string{strings.Repeat("x", 2000)}, good[300:])...))
	r.Run()
	r.Drain()
	s.expect(t, good...)
	if letters := r.Letters(); len(letters) != 2 || !strings.Contains(letters[0], "bad: "+s.URL+" answered 422") || !strings.Contains(letters[1], "413") {
		t.Errorf("the dead letters are %q", letters)
	}
	if delivered := r.Env.Status.Counters()["delivered_events"]; delivered != 400 {
		t.Errorf("%d events count as delivered", delivered)
	}
}

func TestWhatAnOperatorCanMendIsRetried(t *testing.T) {
	for _, status := range []int{401, 403, 404, 408, 415, 429, 500, 503} {
		s, r := start(t, "", func(_ http.ResponseWriter, _ *http.Request, n int, _ string) int {
			return []int{status, 200}[min(n-1, 1)]
		})
		r.Run()
		r.Deliver(componenttest.Batch("a", "b"))
		if s.expect(t, "a", "b"); !strings.Contains(r.Log(), fmt.Sprint("answered ", status)) || len(r.Letters()) > 0 {
			t.Errorf("after a %d, the log is %s", status, r.Log())
		}
	}
}

func TestAServerThatHangsIsGivenUpAndAskedAgain(t *testing.T) {
	s, r := start(t, `timeout = "300ms"`, func(_ http.ResponseWriter, r *http.Request, n int, _ string) int {
		if n == 1 {
			<-r.Context().Done()
			return 500
		}
		return 200
	})
	r.Run()
	r.Deliver(componenttest.Batch("a"))
	if lines := s.got(); len(lines) == 0 || !strings.Contains(r.Log(), "no answer in time (timeout = 300ms)") {
		t.Errorf("got %q, and the log %s", lines, r.Log())
	}
}

func TestPlainHTTPToATLSPortBlamesNoEvent(t *testing.T) {
	s := newServer(t, func(http.ResponseWriter, *http.Request, int, string) int { return 200 })
	s.StartTLS()
	r := sinktest.Open(t, Type(), fmt.Sprintf("url = %q", strings.Replace(s.URL, "https:", "http:", 1)))
	r.Run()
	r.Add(componenttest.Batch("a", "b"))
	r.Await("an outcome", func() bool { return r.Unacked() == 0 || r.Env.Status.Counters()["retried_batches"] > 2 })
	if r.Unacked() != 1 || len(r.Letters()) > 0 {
		t.Errorf("the dead letters are %q, and the log is %s", r.Letters(), r.Log())
	}
}

func TestAnEchoOfWordsAboutTLSStillBlamesItsEvent(t *testing.T) {
	_, r := start(t, "", func(w http.ResponseWriter, _ *http.Request, _ int, body string) int {
		http.Error(w, "can't parse "+body, http.StatusBadRequest)
		return 400
	})
	r.Run()
	if r.Deliver(componenttest.Batch("The SSL certificate error")); len(r.Letters()) != 1 {
		t.Errorf("the dead letters are %q", r.Letters())
	}
}

func TestAServerThatHangsUpIsAskedAgain(t *testing.T) {
	s, r := start(t, "", func(_ http.ResponseWriter, _ *http.Request, n int, _ string) int {
		if n == 1 {
			panic(http.ErrAbortHandler)
		}
		return 200
	})
	r.Run()
	r.Deliver(componenttest.Batch("a"))
	if s.expect(t, "a"); !strings.Contains(r.Log(), "closed the connection without an answer") {
		t.Errorf("the log is %s", r.Log())
	}
}

func TestRetryAfterIsWaitedForUpToItsCapAndAcrossRuns(t *testing.T) {
	var refusedAt time.Time
	s, r := start(t, `max_retry_after = "400ms"`, func(w http.ResponseWriter, _ *http.Request, n int, _ string) int {
		if n == 1 {
			refusedAt = time.Now()
			w.Header().Set("Retry-After", "86400")
			return 429
		}
		if waited := time.Since(refusedAt); waited < 400*time.Millisecond {
			t.Errorf("the retry came after %v", waited)
		}
		return 200
	})
	stop := r.Run()
	r.Add(componenttest.Batch("a"))
	r.Await("the refusal", func() bool { return strings.Contains(r.Log(), "429") })
	stop()
	r.Run()
	r.Drain()
	s.expect(t, "a")
}

func TestRetryAfterIsReadInBothForms(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"120": 2 * time.Minute, "": 0, "-5": 0, "soon": 0, "99999999999999999999": (1<<32 - 1) * time.Second,
		"Sun, 06 Nov 1994 08:50:07 GMT": 30 * time.Second, "Sun Nov  6 08:49:38 1994": time.Second,
	} {
		if got := retryAfter(http.Header{"Retry-After": {text}, "Date": {"Sun, 06 Nov 1994 08:49:37 GMT"}}); got != want {
			t.Errorf("%q gave %v, want %v", text, got, want)
		}
	}
}

func TestOnlyARedirectThatRepeatsThePostHereIsFollowed(t *testing.T) {
	other := newServer(t, func(http.ResponseWriter, *http.Request, int, string) int { return 200 })
	other.Start()
	for _, c := range []struct {
		status   int
		to       string
		followed bool
	}{{307, "/new", true}, {308, "/new", true}, {301, "/new", false}, {302, "/new", false}, {303, "/new", false}, {307, other.URL, false}, {307, "/in", false}} {
		s, r := start(t, "", func(w http.ResponseWriter, r *http.Request, _ int, _ string) int {
			if r.URL.Path == "/new" {
				return 200
			}
			w.Header().Set("Location", c.to)
			return c.status
		})
		stop := r.Run()
		r.Add(componenttest.Batch("a"))
		r.Await("an outcome", func() bool { return r.Unacked() == 0 || strings.Contains(r.Log(), "set url to where it leads") })
		stop()
		if lines := s.got(); (r.Unacked() == 0) != c.followed || (len(lines) == 1) != c.followed {
			t.Errorf("after %v, the server has %q and %d batches wait", c, lines, r.Unacked())
		}
	}
	other.expect(t)
}

func TestNoSecretReachesTheLogOrADeadLetter(t *testing.T) {
	s := newServer(t, func(_ http.ResponseWriter, _ *http.Request, n int, _ string) int { return []int{401, 400}[min(n-1, 1)] })
	s.Start()
	url := strings.Replace(s.URL, "//", "//user:secret1@", 1) + "/hook/a-long-secret2?key=secret%2F3"
	open := func() *sinktest.Rig {
		r := sinktest.Open(t, Type(), fmt.Sprintf("url = %q\nheaders = { X-Key = \"secret4\" }", url))
		r.Run()
		r.Add(componenttest.Batch("a"))
		r.Await("a failure", func() bool { return strings.Contains(r.Log(), "will retry") })
		return r
	}
	answered := open()
	answered.Drain()
	s.Close()
	shown := fmt.Sprint(answered.Log(), answered.Letters(), open().Log())
	if strings.Contains(shown, "secret") || strings.Contains(shown, "dXNlcjpz") || strings.Count(shown, "you sent /hook/[hidden]") != 2 {
		t.Errorf("got %s", shown)
	}
}

func TestASingleEventIsAWholeRequest(t *testing.T) {
	var bodies []string
	s, r := start(t, "single_event = true", func(_ http.ResponseWriter, _ *http.Request, _ int, body string) int {
		bodies = append(bodies, body)
		return 200
	})
	r.Run()
	r.Deliver(componenttest.Batch("a", "", "b\nc"))
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(bodies, []string{"a", "", "b\nc"}) {
		t.Errorf("the requests are %q", bodies)
	}
}
