//go:build interop

package jobs

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/agenttest"
)

var levels = []string{"DEBUG", "INFO", "INFO", "INFO", "WARN", "ERROR"}

type logLine struct{ topic, level, text string }

// input writes log files for agents to ship, and remembers every line.
type input struct {
	t       *testing.T
	brokers []string
	inboxes map[string]string // by topic
	random  *rand.Rand
	lines   []logLine
}

func newInput(t *testing.T, brokers []string) *input {
	return &input{t: t, brokers: brokers, inboxes: map[string]string{}, random: rand.New(rand.NewPCG(1, 1))}
}

// addTopic starts an agent, whose first line will create the topic.
func (in *input) addTopic(topic string) {
	home := in.t.TempDir()
	in.inboxes[topic] = filepath.Join(home, "inbox")
	must(in.t, os.Mkdir(in.inboxes[topic], 0o750))
	agenttest.Start(in.t, agenttest.WritePipeline(in.t, home, fmt.Sprintf(`
source "spooldir" "inbox" {
  dir      = "inbox"
  channels = [channel.buffer]
}
channel "wal" "buffer" {}
sink "kafka" "out" {
  channel = channel.buffer
  brokers = ["%s"]
  topic   = %q
  key     = event.body
}`, strings.Join(in.brokers, `", "`), topic)))
}

// drop gives each agent one more file.
func (in *input) drop() {
	const linesPerFile = 50
	for topic, inbox := range in.inboxes {
		var text strings.Builder
		for range linesPerFile {
			level := levels[in.random.IntN(len(levels))]
			// Only ASCII: Connect's file source saves its place in characters, and resumes at that many bytes.
			line := fmt.Sprintf("2026-03-02T08:00:00Z %s request %d, with no ERROR", level, len(in.lines))
			in.lines = append(in.lines, logLine{topic, level, line})
			text.WriteString(line + "\n")
		}
		if err := os.WriteFile(filepath.Join(inbox, fmt.Sprint(len(in.lines), ".log")), []byte(text.String()), 0o600); err != nil {
			in.t.Error(err)
		}
	}
}

// flow keeps dropping files until stop. Nothing else may use the input meanwhile.
func (in *input) flow() (stop func()) {
	ctx, cancel := context.WithCancel(in.t.Context())
	var feeder sync.WaitGroup
	feeder.Go(func() {
		for ticks := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-ticks {
			in.drop()
		}
	})
	stop = func() {
		cancel()
		feeder.Wait()
	}
	in.t.Cleanup(stop)
	return stop
}

// abortLines leaves lines in a topic that a job sees only if it reads uncommitted records.
func (in *input) abortLines(topic string) {
	t := in.t
	client, err := kgo.NewClient(kgo.SeedBrokers(in.brokers...), kgo.TransactionalID("aborter"), kgo.AllowAutoTopicCreation())
	must(t, err)
	defer client.Close()
	must(t, client.BeginTransaction())
	for _, level := range levels {
		must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte(level + " aborted")}).FirstErr())
	}
	must(t, client.EndTransaction(t.Context(), kgo.TryAbort))
}
