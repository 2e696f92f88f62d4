//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/powercut"
)

const logsTopic = "logs"

// shipper is a pipeline from an inbox to a topic. Its settings may change between runs; an empty
// one is left at the agent's default.
type shipper struct {
	*inbox
	t       *testing.T
	home    string
	dataDir string
	addr    string // of the broker
	bundled bool   // the broker runs in the same process
	stdout  bool   // the sink is stdout, in place of the topic

	shutdownTimeout         string
	order, whenDone, settle string
	channel, maxSize        string
	minFreeSpace            string
	rateLimit, batchSize    string
}

// newShipper returns a shipper with a WAL channel. It deletes files as soon as it may, so that the
// source can't cover for a channel that loses lines.
func newShipper(t *testing.T, brokerAddr string) *shipper {
	home := t.TempDir()
	s := &shipper{
		inbox: &inbox{t: t, dir: filepath.Join(home, "inbox"), width: usualWidth},
		t:     t, home: home, dataDir: filepath.Join(home, "data"), addr: brokerAddr,
		order: "name", whenDone: "delete", settle: "0s", channel: "wal",
	}
	must(t, os.Mkdir(s.dir, 0o700))
	must(t, os.Mkdir(s.dataDir, 0o700))
	return s
}

// throttle keeps the sink behind a trickle of files, and its requests small and frequent.
func (s *shipper) throttle() { s.rateLimit, s.batchSize = "512KiB", "8KiB" }

// pipeline writes the pipeline file, and returns its path.
func (s *shipper) pipeline() string {
	text := settings("data_dir", s.dataDir, "shutdown_timeout", s.shutdownTimeout)
	source := "dir = \"inbox\"\nignore = [\"*.tmp\"]\nchannels = [channel.buffer]\n" +
		settings("order", s.order, "when_done", s.whenDone, "settle", s.settle)
	if s.gbk {
		source += settings("charset", "GBK")
	}
	text += block(`source "spooldir" "inbox"`, source)
	text += block(fmt.Sprintf(`channel %q "buffer"`, s.channel), settings("max_size", s.maxSize, "min_free_space", s.minFreeSpace))
	sink := "channel = channel.buffer\n"
	kafka := sink + settings("topic", logsTopic, "rate_limit", s.rateLimit, "batch_size", s.batchSize)
	switch {
	case s.stdout:
		text += block(`sink "stdout" "out"`, sink)
	case s.bundled:
		text += block(`sink "kafka" "out"`, kafka) + block("broker", settings("listen", s.addr))
	default:
		text += block(`sink "kafka" "out"`, kafka+fmt.Sprintf("brokers = [%q]\n", s.addr))
	}
	return agenttest.WritePipeline(s.t, s.home, text)
}

func block(header, body string) string { return header + " {\n" + body + "}\n" }

// settings takes names and values in turn, and leaves out those without a value.
func settings(pairs ...string) (text string) {
	for ; len(pairs) > 0; pairs = pairs[2:] {
		if pairs[1] != "" {
			text += pairs[0] + " = " + strconv.Quote(pairs[1]) + "\n"
		}
	}
	return text
}

func (s *shipper) start() *agenttest.Agent { return agenttest.Start(s.t, s.pipeline()) }

func (s *shipper) startOn(disk *powercut.Disk, flags ...string) *agenttest.Agent {
	return startOn(s.t, disk, s.pipeline(), flags...)
}

func startOn(t *testing.T, disk *powercut.Disk, pipeline string, flags ...string) *agenttest.Agent {
	args := append([]string{"run", "-f", pipeline}, flags...)
	return agenttest.StartCommand(t, disk.Command(agenttest.Binary(t), args...))
}

// finish runs the shipper once more, at full speed, and judges the topic.
func (s *shipper) finish() verdict {
	s.t.Helper()
	s.rateLimit, s.batchSize, s.shutdownTimeout = "", "", ""
	return s.finishWith(s.start())
}

// finishWith judges the topic once one more line has come through, and stops the agent. That line
// marks the end, so that a loss is reported without waiting for what will never come.
func (s *shipper) finishWith(agent *agenttest.Agent) verdict {
	s.t.Helper()
	s.drop(1)
	topic := s.follow()
	await(s.t, agent, "the last line to arrive", func() bool { return topic.highest() == s.written })
	agent.Stop()
	return topic.lines.verdict(s.written)
}

// follow starts reading the topic from its beginning.
func (s *shipper) follow() *follower {
	return &follower{t: s.t, addr: s.addr, lines: newChecker(s.width)}
}

// logDir returns the folder of the WAL channel's log.
func (s *shipper) logDir() string {
	return filepath.Join(s.dataDir, "channels", "wal", "buffer", "log")
}

// logFiles returns the paths of that log's files, oldest first.
func (s *shipper) logFiles() []string {
	paths, err := filepath.Glob(filepath.Join(s.logDir(), "[0-9]*"))
	must(s.t, err)
	return paths
}

// verifyWAL demands that 'agent wal verify' finds no damage, and returns the undelivered lines.
func (s *shipper) verifyWAL() int {
	s.t.Helper()
	result := agenttest.Exec(s.t, "", "wal", "verify", "--json", "-f", s.pipeline())
	if result.Status != 0 {
		s.t.Fatalf("agent wal verify exited with status %d: %s", result.Status, result.Stdout)
	}
	var report struct {
		Undelivered int `json:"undelivered_events"`
	}
	must(s.t, json.Unmarshal([]byte(result.Stdout), &report))
	return report.Undelivered
}

// await waits for a condition, but not for an agent that has exited.
func await(t *testing.T, agent *agenttest.Agent, what string, condition func() bool) {
	t.Helper()
	agenttest.WaitFor(t, what, func() bool {
		if agent.Exited() {
			t.Fatalf("the agent exited with status %d while we waited for %s", agent.Wait(), what)
		}
		return condition()
	})
}

func awaitLog(t *testing.T, agent *agenttest.Agent, text string) {
	t.Helper()
	await(t, agent, fmt.Sprintf("%q in the log", text), func() bool { return strings.Contains(agent.Stderr(), text) })
}

// expectRunning keeps a kill from hiding that the agent could not start.
func expectRunning(t *testing.T, agent *agenttest.Agent) {
	t.Helper()
	if agent.Exited() {
		t.Fatalf("the agent exited by itself, with status %d", agent.Wait())
	}
}
