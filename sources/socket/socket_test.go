package socket

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/tlsblock"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/lines"
	"github.com/millrace/millrace/sources/internal/listen"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, change func(*settings)) *sourcetest.Running {
	s := defaults()
	s.Listen = "127.0.0.1:0"
	change(s)
	return sourcetest.Start(t, s)
}

func dial(t *testing.T, r *sourcetest.Running) net.Conn {
	addr := r.Source.(*source).Addr()
	conn, err := net.Dial(addr.Network(), addr.String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func send(t *testing.T, conn net.Conn, texts ...string) net.Conn {
	for _, text := range texts {
		if _, err := io.WriteString(conn, text); err != nil {
			t.Fatal(err)
		}
	}
	return conn
}

func TestLinesOfTwoSendersStayApart(t *testing.T) {
	r := start(t, func(s *settings) { s.Charset = "GBK" })
	slow := send(t, dial(t, r), "<13>5 plain\r\n\n\xd6")
	r.ExpectBodies("<13>5 plain", "")
	send(t, dial(t, r), "\xef\xbb\xbf文\n")
	r.ExpectBodies("<13>5 plain", "", "文")
	_ = send(t, slow, "\xd0").Close()
	if last := r.ExpectBodies("<13>5 plain", "", "文", "中")[3]; last.Headers["peer"] != "127.0.0.1" {
		t.Errorf("the headers are %v", last.Headers)
	}
}

func TestAFullChannelLosesNoLineOfAConnection(t *testing.T) {
	r := start(t, func(*settings) {})
	free, conn := r.Fill(), dial(t, r)
	var want []string
	for i := range 50_000 {
		want = append(want, fmt.Sprintf("line %d", i))
	}
	go func() { _, _ = io.WriteString(conn, strings.Join(want, "\n")+"\n") }()
	r.Await("the first read", func() bool { return r.Status.Counters()["read_bytes"] > 0 })
	free()
	r.ExpectBodies(want...)
}

func TestAHeldTraceLeavesAtItsTimeoutAndTheConnectionGoesOn(t *testing.T) {
	file, certificate := componenttest.Identity(t)
	r := start(t, func(s *settings) {
		s.Multiline, s.TLS = &lines.Multiline{Start: `^\S`, Timeout: 20 * time.Millisecond}, &tlsblock.Server{CertFile: file}
	})
	conn := tls.Client(dial(t, r), &tls.Config{RootCAs: componenttest.Trusting(certificate), ServerName: "127.0.0.1"})
	send(t, conn, "error\n at a\n at b\n")
	r.ExpectBodies("error\n at a\n at b")
	send(t, conn, "next\n")
	r.ExpectBodies("error\n at a\n at b", "next")
}

func TestAStopDeliversHeldAndUnfinishedLines(t *testing.T) {
	r := start(t, func(s *settings) { s.Multiline = &lines.Multiline{Start: `^\S`, Timeout: time.Hour} })
	send(t, dial(t, r), "error\n at a\nhalf")
	r.Stop()
	r.ExpectBodies("error\n at a", "half")
}

func TestAConnectionPassesToTheSuccessorBetweenTwoLines(t *testing.T) {
	r := start(t, func(s *settings) { s.Multiline = &lines.Multiline{Start: `^\S`, Timeout: time.Hour} })
	conn := send(t, dial(t, r), "first\nerror\n at")
	r.ExpectBodies("first")
	loan := r.Source.(*source).Lend()
	defer loan.Close()
	send(t, conn, " a\n")
	r.Stop()
	r.ExpectBodies("first", "error\n at a")
	send(t, conn, "next\n")
	sourcetest.Start(t, successor{defaults(), loan}).ExpectBodies("next")
}

type successor struct {
	*settings
	loan io.Closer
}

func (s successor) Open(env component.Env) (component.Source, error) {
	env.Loan = s.loan
	return s.settings.Open(env)
}

func TestEachDatagramIsATextOfItsOwn(t *testing.T) {
	r := start(t, func(s *settings) {
		s.Protocol, s.MaxEventSize, s.Charset, s.OnDecodeError = listen.UDP, 16, "UTF-8", lines.DeadLetter
	})
	send(t, dial(t, r), "one", "two\r\nthree\n", "", "bad \xff", "0123456789abcdefgh")
	last := r.ExpectBodies("one", "two", "three", "0123456789abcdef", "gh")[4]
	if last.Headers["peer"] != "127.0.0.1" || last.Headers["split"] != "last" {
		t.Errorf("the headers are %v", last.Headers)
	}
	if letters := r.Letters(); len(letters) != 1 || string(letters[0].Body(0)) != "bad \xff" {
		t.Errorf("the dead letters are %v", letters)
	}
}

func TestBadDatagramsDoNotFloodTheLog(t *testing.T) {
	r := start(t, func(s *settings) { s.Protocol = listen.UDP })
	conn := dial(t, r)
	for range 100 {
		send(t, conn, "\xff")
	}
	r.Stop()
	if warnings := strings.Count(r.Log(), "is not UTF-8"); warnings == 0 || warnings > 20 {
		t.Errorf("there are %d warnings", warnings)
	}
}
