package http

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/tlsblock"
	"github.com/millrace/millrace/sources/internal/lines"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const asJSON, zipped = "Content-Type: application/json", "Content-Encoding: gzip"

type rig struct {
	*sourcetest.Running
	t         *testing.T
	addr, url string
	transport *http.Transport
}

func start(t *testing.T, change func(*settings)) *rig {
	s := defaults()
	s.Listen, s.FullTimeout = "127.0.0.1:0", time.Minute
	change(s)
	r := &rig{Running: sourcetest.Start(t, s), t: t, transport: &http.Transport{DisableKeepAlives: true}}
	r.addr = r.Source.(*source).listener.Addr().String()
	r.url = "http://" + r.addr + "/in"
	return r
}

func unchanged(*settings) {}

// post returns the status, any Retry-After, and the text of the answer.
func (r *rig) post(body string, headers ...string) string {
	request, _ := http.NewRequest(http.MethodPost, r.url, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d [%s] %s", response.StatusCode, response.Header.Get("Retry-After"), text)
}

func (r *rig) expect(want, body string, headers ...string) {
	r.t.Helper()
	if got := r.post(body, headers...); !strings.Contains(got, want) {
		r.t.Errorf("%.60q gave %q, want %q", body, got, want)
	}
}

func gzipOf(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestEachFormOfBodyGivesItsEvents(t *testing.T) {
	for _, c := range []struct {
		body, header string
		want         []string
	}{
		{"\ufeffone\r\n\n[2026] two", "Content-Type: text/plain", []string{"one", "", "[2026] two"}},
		{"[2026] no type", "A: b", []string{"[2026] no type"}},
		{"", "A: b", nil},
		{gzipOf("a\nb\n") + gzipOf("c"), zipped, []string{"a", "b", "c"}},
		{"\xd6\xd0\n", "Content-Type: Text/Plain; charset=gbk", []string{"中"}},
		{"[{\"body\":\"\xd6\xd0\"}]", asJSON + ";charset=GBK", []string{"中"}},
		{"\xff\xfe[\x00]\x00", asJSON, nil},
		{`[{"headers":{"a":"b"},"body":"x\ny"}, {"body":""}]`, "Content-Type: application/x-www-form-urlencoded", []string{"x\ny", ""}},
		{"\ufeff{\"a\": 1}\r\n\r\n{\"body\":\"x\"}\n{\"body\":\"x\",\"b\":2}", "Content-Type: application/x-ndjson", []string{`{"a": 1}`, "x", `{"body":"x","b":2}`}},
		{`{"body":"\ufffd\ufffd","body_base64":"1tA="}`, asJSON, []string{"\xd6\xd0"}},
		{"{\n  \"a\": [1, 2]\n}\n", asJSON, []string{`{"a":[1,2]}`}},
	} {
		r := start(t, unchanged)
		r.expect(fmt.Sprintf(`200 [] {"accepted":%d}`, len(c.want)), c.body, c.header)
		r.ExpectBodies(c.want...)
	}
}

func TestTheTextSettingsApply(t *testing.T) {
	r := start(t, func(s *settings) {
		s.Charset, s.OnDecodeError, s.MaxEventSize, s.Multiline = "GBK", lines.DeadLetter, 16, &lines.Multiline{Start: `^\S`}
	})
	r.expect(`"accepted":4`, "\xd6\xd0\n at\nbad\xff\n0123456789abcdefgh", "Content-Type: text/plain; charset=utf-8")
	r.expect(`"accepted":2`, `[{"body":"0123456789abcdefXY","headers":{"n":1}}]`)
	events := r.ExpectBodies("中\n at", "0123456789abcde", "fgh", "0123456789abcdef", "XY")
	if got := fmt.Sprint(events[2].Headers, events[4].Headers); got != "map[path:/in peer:127.0.0.1 split:last] map[n:1 path:/in peer:127.0.0.1 split:last]" {
		t.Errorf("the headers are %s", got)
	}
	if len(r.Letters()) != 1 {
		t.Errorf("the dead letters are %v", r.Letters())
	}
}

func TestAnEnvelopeSetsTheTime(t *testing.T) {
	now := time.Unix(7, 0)
	for text, want := range map[string]int64{
		`{"body":"","headers":{"timestamp":"5000"}}`:                             5,
		`{"body":"","headers":{"timestamp":5000},"time":"1970-01-01T00:00:09Z"}`: 9,
		`{"body":"","headers":{"timestamp":"99999999999999999"},"time":null}`:    7,
	} {
		if e, err := openEnvelope([]byte(text), now); err != nil || e.time.Unix() != want {
			t.Errorf("%s gave %v, %v", text, e.time, err)
		}
	}
}

func TestABadRequestIsRefusedWholeWithItsCause(t *testing.T) {
	r := start(t, func(s *settings) { s.MaxRequestSize = 1 << 20 })
	var manyHeaders []string
	for i := range maxEventHeaders + 1 {
		manyHeaders = append(manyHeaders, fmt.Sprintf(`"%d":0`, i))
	}
	for _, c := range [][3]string{
		{"400 [] the JSON that begins on line 3: invalid character", "{}\n\n{a}", asJSON},
		{"line 1: invalid character ']'", "{}]", asJSON},
		{"unexpected EOF", `[{"body":"a"}`, asJSON},
		{"element 2: an event in an array is", `[{"body":"a"},{"body":1}]`, asJSON},
		{`and no "level"`, `[{"body":"a","level":1}]`, asJSON},
		{`"body_base64" is the body's`, `[{"body":"a","body_base64":"?"}]`, asJSON},
		{`the header "a" is not text`, `[{"body":"a","headers":{"a":[]}}]`, asJSON},
		{`"time" is written as`, `[{"body":"a","time":"9999-01-01T00:00:00Z"}]`, asJSON},
		{"400 [] byte 4 of the JSON is not valid", "{}\n\"\xd6\xd0\"", asJSON},
		{"400 [] read the body: unexpected EOF", gzipOf("a\nb\nc\n")[:25], zipped},
		{"400 [] read the body: gzip", "this is no gzip", zipped},
		{"415 [] a multipart body", "--b\r\n\r\na\r\n--b--\r\n", "Content-Type: multipart/form-data; boundary=b"},
		{"--data-binary", "--b\r\n\r\na\r\n--b--\r\n", "Content-Type: Multipart/Mixed; boundary"},
		{"415 [] the body is gzip data", gzipOf("a"), "A: b"},
		{`415 [] the Content-Encoding "br"`, "a", "Content-Encoding: br"},
		{`415 [] the charset "x"`, "a", "Content-Type: text/plain; charset=x"},
		{"413 [] the body has more than max_request_size, 1MiB", gzipOf(strings.Repeat("x", 1<<20+1)), zipped},
		{"413 [] a request holds at most", strings.Repeat("\n", maxEvents+1), "A: b"},
		{"413 [] an event has at most", `[{"body":"","headers":{` + strings.Join(manyHeaders, ",") + `}}]`, asJSON},
	} {
		r.expect(c[0], c[1], c[2])
	}
	r.expect("200", "good")
	r.ExpectBodies("good")
}

func TestTheAnswerWaitsUntilTheEventsAreSafe(t *testing.T) {
	r := start(t, func(s *settings) { s.AckTimeout = time.Minute })
	r.Hold()
	answers := make(chan string, 2)
	go func() { answers <- r.post("a") }()
	r.ExpectBodies("a")
	go func() { answers <- r.post("b") }()
	r.ExpectBodies("a", "b")
	if len(answers) > 0 {
		t.Fatalf("before the commit, the answer is %s", <-answers)
	}
	r.Release()
	if got := <-answers + <-answers; strings.Count(got, "200 []") != 2 {
		t.Errorf("the answers are %s", got)
	}
}

func TestEventsThatDoNotBecomeSafeAreNotAcknowledged(t *testing.T) {
	r := start(t, func(s *settings) { s.AckTimeout = 10 * time.Millisecond })
	r.Hold()
	r.expect("504 [5]", "a")
}

func TestAFullChannelGives503AndTakesNothing(t *testing.T) {
	r := start(t, func(s *settings) {
		s.FullTimeout, s.Charset, s.OnDecodeError = 50*time.Millisecond, "UTF-8", lines.DeadLetter
	})
	free := r.Fill()
	r.expect("503 [1] a channel is full", "a\n\xff")
	free()
	r.Await("room", func() bool { return strings.HasPrefix(r.post("b"), "200") })
	if r.ExpectBodies("b"); len(r.Letters()) > 0 {
		t.Error("a refused request left a dead letter")
	}
}

func TestWaitingBodiesAreBounded(t *testing.T) {
	r := start(t, func(s *settings) { s.MaxRequestSize, s.AckTimeout = 1024, time.Minute })
	r.Hold()
	body, answers := strings.Repeat("x", 1024), make(chan string, heldRequests)
	for range heldRequests {
		go func() { answers <- r.post(body) }()
	}
	r.Await("the requests", func() bool { return len(r.Events()) == heldRequests })
	r.expect("503 [1] too many bytes", "y")
	r.Release()
	for range heldRequests {
		<-answers
	}
	r.expect("200", body)
}

func TestASenderThatStallsIsCutOff(t *testing.T) {
	r := start(t, func(s *settings) { s.ReadTimeout = 500 * time.Millisecond })
	conn, err := net.Dial("tcp", r.addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 10\r\n\r\nhalf\n")
	// On a very slow machine even the header may be late, and then there is no answer.
	if status, _ := bufio.NewReader(conn).ReadString('\n'); status != "" && !strings.Contains(status, "408") {
		t.Errorf("got %q", status)
	}
	r.ExpectBodies()
}

func TestOnlyTheTokenOpensATLSPort(t *testing.T) {
	file, certificate := componenttest.Identity(t)
	r := start(t, func(s *settings) { s.Token, s.TLS = new("s3cret"), &tlsblock.Server{CertFile: file} })
	r.expect("400", "plain", "Authorization: Bearer s3cret")
	r.url, r.transport.TLSClientConfig = "https://"+r.addr, &tls.Config{RootCAs: componenttest.Trusting(certificate)}
	for _, wrong := range []string{"A: b", "Authorization: Bearer s3cre", "Authorization: Basic s3cret", "Authorization: Bearer s3cret2"} {
		r.expect("401", "no", wrong)
	}
	r.expect("200", "yes", "Authorization: bearer s3cret")
	if r.ExpectBodies("yes"); strings.Contains(r.Log(), "s3cre") {
		t.Errorf("the log is %s", r.Log())
	}
}

func TestCheckExplainsMistakes(t *testing.T) {
	for want, change := range map[string]func(*settings){
		"error token":             func(s *settings) { s.Token = new("") },
		"chomp(file(":             func(s *settings) { s.Token = new("a\n") },
		"warning listen: whoever": func(s *settings) { s.Listen = ":8080" },
		"is no address":           func(s *settings) { s.Listen = "8080" },
	} {
		s, c := defaults(), new(sourcetest.Checker)
		change(s)
		if s.Check(c); !strings.Contains(c.String(), want) {
			t.Errorf("got %q, want %q", c.String(), want)
		}
	}
}
