package peer

import (
	"log/slog"
	"net"
	"strings"
	"testing"
)

func TestOnlyAStrangerIsWarnedOf(t *testing.T) {
	for name, c := range map[string]struct {
		act    func(*net.TCPConn) error
		warned bool
	}{
		"a probe hangs up":        {func(*net.TCPConn) error { return nil }, false},
		"a dying broker resets":   {func(conn *net.TCPConn) error { return conn.SetLinger(0) }, false},
		"a client sends requests": {func(conn *net.TCPConn) error { _, err := conn.Write(make([]byte, 64)); return err }, true},
	} {
		t.Run(name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			must(err)
			defer listener.Close()
			var log strings.Builder
			n, err := New(Config{ID: 1, Members: map[int32]string{1: listener.Addr().String()}, Logger: slog.New(slog.NewTextHandler(&log, nil))})
			must(err)
			caller, err := net.Dial("tcp", listener.Addr().String())
			must(err)
			socket, err := listener.Accept()
			must(err)
			must(c.act(caller.(*net.TCPConn)))
			must(caller.Close())

			n.serve(socket, func() {})
			if warned := strings.Contains(log.String(), "refused a connection"); warned != c.warned {
				t.Errorf("the log is %q", log.String())
			}
		})
	}
}
