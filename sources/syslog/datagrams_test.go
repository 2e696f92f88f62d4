package syslog

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/sources/internal/listen"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

func udp(s *settings) { s.Protocol = listen.UDP }

// socketPath is shorter than one in t.TempDir, which may not fit a socket's address.
func socketPath(t *testing.T) string {
	dir, err := os.MkdirTemp("", "syslog")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	return filepath.Join(dir, "s")
}

func unixAt(path string) func(*settings) {
	return func(s *settings) { s.Protocol, s.Listen, s.SocketMode = listen.Unix, path, "0620" }
}

func TestEachDatagramIsAMessageUpToTheStop(t *testing.T) {
	host, err := os.Hostname()
	must(t, err)
	for peer, change := range map[string]func(*settings){"127.0.0.1": udp, host: unixAt(socketPath(t))} {
		r := open(t, change)
		conn := r.send(r.run(r).dial(), "<13>two\nlines\n")
		<-r.full
		long := strings.Repeat("x", 2000)
		for _, message := range []string{"", long, "last\x00"} {
			r.send(conn, message)
		}
		r.cancel()
		close(r.room)
		r.stop()
		if h := r.expectBodies("two\nlines", long, "last")[2].Headers; h["host"] != peer || h["peer"] != peer {
			t.Errorf("the headers are %v", h)
		}
	}
}

func TestOnlyAStaleSocketIsReplaced(t *testing.T) {
	path := socketPath(t)
	expectRefusal := func(want string) {
		t.Helper()
		s := defaults()
		unixAt(path)(s)
		if _, err := s.Open(new(sourcetest.Pipeline).Env()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	must(t, os.WriteFile(path, nil, 0o600))
	expectRefusal("is not a socket")
	must(t, os.Remove(path))
	other, err := net.ListenPacket("unixgram", path)
	must(t, err)
	expectRefusal("another process is receiving")
	must(t, other.Close())

	r := start(t, unixAt(path))
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o620 {
		t.Errorf("the socket is %v, %v", info, err)
	}
	r.stop()
	must(t, r.source.Close())
	if _, err := os.Lstat(path); !os.IsNotExist(err) {
		t.Errorf("after Close, the socket gives %v", err)
	}
}
