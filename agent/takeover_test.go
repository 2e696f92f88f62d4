//go:build unix

package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/takeover"
)

const takeoverPipeline = `
broker { listen = %[1]q }
monitor { listen = %[2]q }
source "http" "web" {
  listen   = %[3]q
  channels = [channel.buffer]
}
source "syslog" "tcp" {
  listen   = %[4]q
  channels = [channel.buffer]
}
source "syslog" "udp" {
  listen   = %[4]q
  protocol = "udp"
  channels = [channel.buffer]
}
source "syslog" "unix" {
  listen   = %[5]q
  protocol = "unix"
  channels = [channel.buffer]
}
channel "wal" "buffer" {}
sink "stdout" "out" { channel = channel.buffer }
`

func TestAStartWaitsForWhatAKilledAgentStillHolds(t *testing.T) {
	dir, err := os.MkdirTemp("", "agent") // t.TempDir is too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	broker, monitor, web, syslog := agenttest.FreeAddr(t), agenttest.FreeAddr(t), agenttest.FreeAddr(t), agenttest.FreeAddr(t)
	socket := filepath.Join(dir, "log")
	pipeline := agenttest.WritePipeline(t, dir, fmt.Sprintf(takeoverPipeline, broker, monitor, web, syslog, socket))
	run := func(t *testing.T) {
		agent := agenttest.Start(t, pipeline)
		agenttest.WaitFor(t, "the start", func() bool {
			return agent.Exited() || agenttest.Exec(t, "", "status", "-f", pipeline).Status == 0
		})
		if agent.Exited() {
			t.Fatal("the agent did not start")
		}
		agent.Stop()
	}
	run(t)

	type hold func() (io.Closer, error)
	port := func(address string) hold { return func() (io.Closer, error) { return net.Listen("tcp", address) } }
	file := func(path string) hold {
		lock := flock.New(filepath.Join(dir, "data", path), flock.SetFlag(os.O_RDONLY))
		return func() (io.Closer, error) { return lock, lock.Lock() }
	}
	for name, take := range map[string]hold{
		"data directory": file("lock"), "WAL": file("channels/wal/buffer/log/lock"),
		"partitions": file("broker/topics"), "Raft's log": file("broker/controller/raft.db"),
		"broker": port(broker), "monitor": port(monitor), "http": port(web), "tcp": port(syslog),
		"udp":  func() (io.Closer, error) { return net.ListenPacket("udp", syslog) },
		"unix": func() (io.Closer, error) { return net.ListenPacket("unixgram", socket) },
	} {
		t.Run(name, func(t *testing.T) {
			held, err := take()
			if err != nil {
				t.Fatal(err)
			}
			defer held.Close()
			defer time.AfterFunc(takeover.Patience/2, func() { _ = held.Close() }).Stop() // a slow exit
			run(t)
		})
	}
}
