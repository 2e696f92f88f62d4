//go:build linux

package e2e

import (
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
)

// broker is a bundled broker in a process of its own. It is down until it is started.
type broker struct {
	t            *testing.T
	addr         string
	dataDir      string
	minFreeSpace string
}

func newBroker(t *testing.T) *broker {
	return &broker{t: t, addr: agenttest.FreeAddr(t), dataDir: t.TempDir(), minFreeSpace: "1MiB"}
}

// pipeline writes the pipeline file, and returns its path. Segments are small, so that faults meet
// the start of a new one.
func (b *broker) pipeline() string {
	body := settings("listen", b.addr, "min_free_space", b.minFreeSpace) + `config = { "log.segment.bytes" = 4194304 }` + "\n"
	return agenttest.WritePipeline(b.t, b.t.TempDir(), settings("data_dir", b.dataDir)+block("broker", body))
}

func (b *broker) start() *agenttest.Agent {
	b.t.Helper()
	agent := agenttest.Start(b.t, b.pipeline())
	agent.AwaitListener(b.addr)
	return agent
}
