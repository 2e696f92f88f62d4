package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
)

// mockSystemd returns the path of a notify socket, and a function that takes its next message.
func mockSystemd(t *testing.T) (path string, expect func(pattern string)) {
	path = filepath.Join(t.TempDir(), "n")
	conn, err := net.ListenPacket("unixgram", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return path, func(pattern string) {
		t.Helper()
		message := make([]byte, 4096)
		_ = conn.SetReadDeadline(time.Now().Add(agenttest.Patience))
		n, _, err := conn.ReadFrom(message)
		if err != nil || !regexp.MustCompile("^"+pattern+"$").Match(message[:n]) {
			t.Fatalf("systemd got %q, %v; want %q", message[:n], err, pattern)
		}
	}
}

func TestAServicesLife(t *testing.T) {
	const text = `
broker { listen = %q }
source "exec" "child" {
  command  = ["sh", "-c", "echo notify=$${NOTIFY_SOCKET-unset} >seen.tmp; mv seen.tmp seen; exec sleep 600"]
  dir      = "."
  channels = [channel.buffer]
}
channel "wal" "buffer" {}
sink "kafka" "out" {
  channel = channel.buffer
  topic   = "logs"
}
`
	home := t.TempDir()
	pipeline := agenttest.WritePipeline(t, home, fmt.Sprintf(text, agenttest.FreeAddr(t)))
	socket, expect := mockSystemd(t)
	cmd := exec.Command("agent", "run", "-f", pipeline, "--log-format", "json", "--log-level", "debug")
	cmd.Env = append(cmd.Environ(), "NOTIFY_SOCKET="+socket, "GORACE=atexit_sleep_ms=0")
	agent := agenttest.StartCommand(t, cmd)
	expect("STATUS=starting")
	expect("READY=1\nSTATUS=running")

	var seen []byte
	agenttest.WaitUntilNil(t, "the child", func() (err error) {
		seen, err = os.ReadFile(filepath.Join(home, "seen"))
		return err
	})
	if string(seen) != "notify=unset\n" {
		t.Errorf("the child has %s", seen)
	}

	const reloading = "RELOADING=1\nMONOTONIC_USEC=[1-9][0-9]*\nSTATUS=reloading"
	agent.Signal(syscall.SIGHUP)
	expect(reloading)
	expect("READY=1\nSTATUS=running")
	agenttest.WritePipeline(t, home, "broken {")
	agent.Signal(syscall.SIGHUP)
	expect(reloading)
	expect("READY=1\nSTATUS=running; the last reload was refused: .*pipeline.hcl:1:.*")
	if out, err := exec.Command("agent", "status", "-f", pipeline).CombinedOutput(); err != nil || !strings.Contains(string(out), "Last reload:  REFUSED") {
		t.Errorf("agent status: %v\n%s", err, out)
	}

	agent.Stop()
	expect("STOPPING=1\nSTATUS=stopping")
	for line := range strings.Lines(agent.Stderr()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("the log has %q", line)
		}
	}
}
