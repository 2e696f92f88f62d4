//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/testrig"
)

func TestSinkSendsExactlyOnceToApacheKafka(t *testing.T) {
	kafka, err := apachekafka.Start(apachekafka.Config{Properties: map[string]string{
		"auto.create.topics.enable": "false", "transaction.abort.timed.out.transaction.cleanup.interval.ms": "200",
	}})
	must(t, err)
	defer kafka.Close()
	addr := kafka.Addr()
	exactly := brokers(addr) + "delivery = \"exactly_once\"\n"

	t.Run("a record that is too large", func(t *testing.T) {
		topic := newTopic(t, addr, 1, map[string]string{"max.message.bytes": "20000"})
		in := newInbox(t, mainJob("wal", topic, exactly))
		lines, tooLarge := numberedLines(0, 6000), strings.Repeat("x", 30_000)
		in.shipOnce(t, joinLines(slices.Concat(lines[:3000], []string{tooLarge}, lines[3000:5000])))
		in.shipOnce(t, joinLines(lines[5000:]))
		byJava := java(t, apachekafka.ConsoleConsumer, addr, "", "--topic", topic, "--from-beginning", "--isolation-level", "read_committed",
			"--max-messages", fmt.Sprint(len(lines)))
		expectLines(t, "what Java reads", splitLines(byJava), lines)
		expectLines(t, "the topic", committedLines(t, addr, topic), lines)
		var letter struct{ Body string } // a second letter would not parse
		must(t, json.Unmarshal([]byte(agenttest.Output(t, "", "dead-letter", "list", "--json", "-f", in.pipeline)), &letter))
	})

	t.Run("a pause beyond the timeout, and a restart of the broker", func(t *testing.T) {
		topic := newTopic(t, addr, 1, nil)
		in := newInbox(t, mainJob("wal", topic, exactly+"transaction_timeout = \"4s\"\nrate_limit = \"1MiB\""))
		lines := numberedLines(0, 100_000)
		must(t, in.drop(joinLines(lines)))
		agent := agenttest.Start(t, in.pipeline, "--once")
		for !strings.Contains(agent.Stderr(), "longer than transaction_timeout") { // a pause may fall between two transactions
			before := agenttest.CountRecords(t, addr, topic)
			agenttest.WaitFor(t, "more records", func() bool { return agenttest.CountRecords(t, addr, topic) > before })
			agent.Signal(syscall.SIGSTOP)
			committedLines(t, addr, topic) // waits for the abort
			agent.Signal(syscall.SIGCONT)
		}
		kafka.Node(1).Kill()
		must(t, kafka.Node(1).Start())
		if status := agent.Wait(); status != 0 {
			t.Fatalf("status %d:\n%s", status, agent.Stderr())
		}
		expectLines(t, "the topic", committedLines(t, addr, topic), lines)
	})

	t.Run("a missing topic among others", func(t *testing.T) {
		present, missing := newTopic(t, addr, 1, nil), newTopicName()
		pipeline := strings.Replace(mainJob("wal", "?", exactly+fmt.Sprintf("position_topic = %q", present)), `"?"`,
			fmt.Sprintf(`strcontains(event.body, "7,") ? %q : %q`, missing, present), 1)
		in := newInbox(t, pipeline)
		lines := numberedLines(0, 200_000)
		isLate := func(line string) bool { return strings.Contains(line, "7,") }
		early := slices.DeleteFunc(slices.Clone(lines), isLate)
		must(t, in.drop(joinLines(lines)))
		agent := agenttest.Start(t, in.pipeline, "--once")
		agenttest.WaitFor(t, "the other topic's lines", func() bool { return len(committedLines(t, addr, present)) >= len(early) })
		agent.Kill()
		agenttest.CreateTopic(t, addr, missing, 1, 1, nil)
		in.shipOnce(t)
		expectLines(t, "the topic that was there", committedLines(t, addr, present), early)
		expectLines(t, "the topic that was missing", committedLines(t, addr, missing), slices.DeleteFunc(lines, func(l string) bool { return !isLate(l) }))
	})

	t.Run("two copies of a data directory", func(t *testing.T) {
		topic := newTopic(t, addr, 1, nil)
		in := newInbox(t, mainJob("wal", topic, exactly))
		lines := numberedLines(0, 30)
		must(t, in.drop(joinLines(lines[:10])))
		first := agenttest.Start(t, in.pipeline)
		agenttest.WaitFor(t, "the first lines", func() bool { return len(committedLines(t, addr, topic)) == 10 })
		must(t, os.RemoveAll(filepath.Join(filepath.Dir(in.pipeline), "data", "control"))) // CopyFS refuses a socket
		var twin *inbox
		agenttest.WaitUntilNil(t, "a copy", func() error {
			home := t.TempDir()
			twin = &inbox{pipeline: filepath.Join(home, "pipeline.hcl"), dir: filepath.Join(home, "inbox"), files: in.files}
			return os.CopyFS(home, os.DirFS(filepath.Dir(in.pipeline)))
		})
		must(t, os.RemoveAll(twin.dir))
		must(t, os.Mkdir(twin.dir, 0o750))
		twin.shipOnce(t, joinLines(lines[10:20]))
		if status := first.Wait(); status != 1 || !strings.Contains(first.Stderr(), "fenced: another copy") {
			t.Errorf("status %d:\n%s", status, first.Stderr())
		}
		if again := agenttest.Exec(t, "", "run", "-f", in.pipeline); !strings.Contains(again.Stderr, "fenced: another copy") {
			t.Errorf("started again:\n%s", again.Stderr)
		}
		twin.shipOnce(t, joinLines(lines[20:]))
		expectLines(t, "the topic", committedLines(t, addr, topic), lines)
	})
}

func committedLines(t *testing.T, addr, topic string) (lines []string) {
	t.Helper()
	must(t, testrig.ReadCommitted(componenttest.Context(t), addr, topic, func(r *kgo.Record) { lines = append(lines, string(r.Value)) }))
	return lines
}
