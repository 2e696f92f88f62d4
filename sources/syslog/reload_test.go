package syslog

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/tlsblock"
)

// retire stops and closes a source as a reload does. The result opens a successor.
func (r *rig) retire(whileStopping func()) (successor func(change func(*settings)) *rig) {
	loan := r.source.Lend()
	r.t.Cleanup(func() { must(r.t, loan.Close()) })
	r.cancel()
	whileStopping()
	r.stop()
	must(r.t, r.source.Close())
	return func(change func(*settings)) *rig {
		next := openWith(r.t, change, loan)
		close(next.room)
		return next
	}
}

func TestWhatIsSentDuringARestartReachesTheSuccessor(t *testing.T) {
	file, server := componenttest.Identity(t)
	withTLS := func(s *settings) { s.TLS = &tlsblock.Server{CertFile: file} }
	for name, change := range map[string]func(*settings){"tcp": unchanged, "tls": withTLS, "udp": udp, "unix": unixAt(socketPath(t))} {
		t.Run(name, func(t *testing.T) {
			r := start(t, change)
			dial := r.dial
			if name == "tls" {
				dial = func() net.Conn { return r.dialTLS(server) }
			}
			conn := r.send(dial(), "<13>before\n")
			r.expectBodies("before")
			successor := r.retire(func() {})
			r.send(conn, "<13>between\n")
			late := dial()
			must(t, successor(change).source.Close()) // as when the reload is refused after all
			next := successor(change)
			next.run(next).expectBodies("between")
			r.send(late, "<13>after\n")
			next.expectBodies("between", "after")
		})
	}
}

func TestAConnectionPassesToTheSuccessorBetweenTwoMessages(t *testing.T) {
	for _, parts := range [][2]string{{"<13>ha", "lf\n"}, {"8", " <13>half"}, {"8 <13>h", "alf"}} {
		r := start(t, unchanged)
		conn := r.send(r.dial(), "<13>whole\n"+parts[0])
		r.expectBodies("whole")
		next := r.retire(func() { r.send(conn, parts[1]) })(unchanged)
		r.expectBodies("whole", "half")
		r.send(conn, "<13>next\n")
		next.run(next).expectBodies("next")
	}
}

func expectHangUp(t *testing.T, conn net.Conn) {
	t.Helper()
	must(t, conn.SetReadDeadline(time.Now().Add(patience)))
	if _, err := io.ReadAll(conn); err != nil {
		t.Error(err)
	}
}

func TestAConnectionThatStaysInAMessageEndsAsAtAStop(t *testing.T) {
	t.Parallel()
	r := start(t, unchanged)
	conn := r.send(r.dial(), "<13>whole\n<13>half")
	r.expectBodies("whole")
	r.retire(func() {})
	r.expectBodies("whole", "half")
	expectHangUp(t, conn)
}

func TestAConnectionDoesNotOutlastTheTLSBlockThatLetItIn(t *testing.T) {
	file, _ := componenttest.Identity(t)
	r := start(t, unchanged)
	conn := r.send(r.dial(), "<13>before\n")
	r.expectBodies("before")
	next := r.retire(func() {})(func(s *settings) { s.TLS = &tlsblock.Server{CertFile: file} })
	r.send(conn, "<13>between\n")
	next.run(next).expectBodies("between")
	expectHangUp(t, conn)
}

func TestASourceThatHasStoppedLendsNothing(t *testing.T) {
	for _, change := range []func(*settings){unchanged, udp} {
		r := start(t, change)
		if r.stop(); r.source.Lend() != nil {
			t.Error("it lent a port that takes nothing")
		}
	}
}

func TestTheLastHolderOfAUnixSocketRemovesIt(t *testing.T) {
	path := socketPath(t)
	r := start(t, unixAt(path))
	loan := r.source.Lend()
	r.stop()
	must(t, r.source.Close())
	next := openWith(t, func(s *settings) { unixAt(path)(s); s.SocketMode = "0600" }, loan)
	must(t, loan.Close())
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v, %v", info, err)
	}
	must(t, next.source.Close())
	if _, err := os.Lstat(path); !os.IsNotExist(err) {
		t.Errorf("after Close, the socket gives %v", err)
	}
}
