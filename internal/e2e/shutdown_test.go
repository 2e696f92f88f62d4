//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func TestSIGTERMWithTheBrokerDownLeavesTheLinesToTheNextRun(t *testing.T) {
	t.Parallel()
	const inputBytes = 3 << 20 // several batches, so that the channel has some once all are read
	for _, channel := range []string{"wal", "memory"} {
		t.Run(channel, func(t *testing.T) {
			b := newBroker(t)
			s := newShipper(t, b.addr)
			s.channel, s.shutdownTimeout = channel, "200ms"
			s.dropBytes(inputBytes)
			agent := s.start()
			awaitLog(t, agent, "failing, will retry")
			await(t, agent, "the source to read its files", func() bool { return procFigure(t, agent, "io", "rchar") >= inputBytes })
			agent.Stop()
			if !strings.Contains(agent.Stderr(), "stopping with undelivered events") {
				t.Error("the agent did not say that it left events behind")
			}
			b.start()
			s.finish().expectAllOnce(t)
		})
	}
}
