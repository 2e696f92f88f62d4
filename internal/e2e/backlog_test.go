//go:build linux

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
)

func TestBacklogFarLargerThanMemoryIsStreamed(t *testing.T) {
	t.Parallel()
	const backlogBytes = 20 * memoryLimit
	b := newBroker(t)
	s := newShipper(t, b.addr)
	s.width = 8000
	agent := s.start()
	s.awaitFinished(agent, s.dropBytes(backlogBytes))
	agent.Kill()
	b.start()
	limited := []string{"env", fmt.Sprint("GOMEMLIMIT=", memoryLimit)}

	s.throttle() // so that the sink is no reason to have read it all
	agent, topic := agenttest.StartUnder(t, limited, s.pipeline()), s.follow()
	await(t, agent, "the first line", func() bool { return topic.highest() > 0 })
	readBytes := procFigure(t, agent, "io", "rchar")
	agent.Kill()

	s.rateLimit, s.batchSize = "", ""
	agent = agenttest.StartUnder(t, limited, s.pipeline())
	await(t, agent, "the last line", func() bool { return topic.highest() == s.written })
	peakBytes := procFigure(t, agent, "status", "VmHWM") << 10
	agent.Stop()

	topic.lines.verdict(s.written).expectAll(t)
	t.Logf("of %d MiB, %d had been read when delivery began; peak RSS %d MiB", backlogBytes>>20, readBytes>>20, peakBytes>>20)
	if readBytes >= backlogBytes || peakBytes >= backlogBytes {
		t.Error("the agent took in the whole backlog at once")
	}
}

func procFigure(t *testing.T, agent *agenttest.Agent, file, name string) int {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", agent.PID(), file))
	must(t, err)
	match := regexp.MustCompile(name + `:\s*(\d+)`).FindSubmatch(text)
	if match == nil {
		t.Fatalf("no %s in %s", name, text)
	}
	figure, err := strconv.Atoi(string(match[1]))
	must(t, err)
	return figure
}
