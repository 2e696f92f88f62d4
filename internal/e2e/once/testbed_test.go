//go:build linux

package once

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/e2e/faultrig"
	"github.com/millrace/millrace/internal/powercut"
)

var topics = []string{"sevens", "others", "all", "relayed"}

// The channels are small, so that they delete entries all the time, and fill up in an outage. An event is split at 1 KiB.
const shipperPipeline = `
source "tail" "text" {
  paths                = ["logs/app.log"]
  channels             = [channel.split, channel.whole]
  partial_line_timeout = local.hold
  max_event_size       = "1KiB"
  multiline {
    preset  = "java"
    timeout = local.hold
  }
}
source "tail" "routed" {
  paths                = ["logs/routed.log"]
  channels             = [channel.split]
  partial_line_timeout = local.hold
  multiline {
    preset  = "java"
    timeout = local.hold
  }
  route {
    when     = strcontains(event.body, "at ")
    channels = [channel.whole]
  }
}
source "tail" "container" {
  paths                = ["logs/pod.log"]
  format               = "container"
  channels             = [channel.split, channel.whole]
  partial_line_timeout = local.hold
  multiline {
    preset  = "java"
    timeout = local.hold
  }
}
source "spooldir" "inbox" {
  dir      = "inbox"
  settle   = local.hold
  channels = [channel.split, channel.whole]
  multiline { preset = "java" }
}
channel "wal" "split" { max_size = "1MiB" }
channel "wal" "whole" { max_size = "2MiB" }
sink "kafka" "split" {
  channel  = channel.split
  brokers  = local.brokers
  topic    = strcontains(event.body, "7") ? "sevens" : "others"
  delivery = local.delivery

  position_topic = local.delivery == "exactly_once" ? "others" : null
}
sink "kafka" "whole" {
  channel  = channel.whole
  brokers  = local.brokers
  topic    = "all"
  delivery = local.delivery
}
`

const relayPipeline = `
source "kafka" "all" {
  brokers         = local.brokers
  topics          = ["all"]
  group           = "relay"
  session_timeout = "2s"
  channels        = [channel.relay]
}
channel "wal" "relay" { max_size = "2MiB" }
sink "kafka" "relayed" {
  channel  = channel.relay
  brokers  = local.brokers
  topic    = "relayed"
  delivery = local.delivery
}
`

// brokers is a cluster, ours or Apache's.
type brokers struct {
	addrs []string
	// crash kills one and starts it again. It is called for one in so many kills.
	crash func(index int)
	oneIn int
}

// shipper is an agent through all its runs.
type shipper struct {
	*agenttest.Agent
	t        *testing.T
	pipeline string
	power    *powercut.Disk // of its data directory
}

func startShipper(t *testing.T, dir, pipeline string) *shipper {
	data := filepath.Join(dir, "data")
	must(t, os.Mkdir(data, 0o700))
	s := &shipper{t: t, pipeline: agenttest.WritePipeline(t, dir, pipeline), power: powercut.Watch(t, data)}
	s.start()
	return s
}

func (s *shipper) start() {
	s.Agent = agenttest.StartCommand(s.t, s.power.Command(agenttest.Binary(s.t), "run", "-f", s.pipeline))
}

func (s *shipper) expectRunning() {
	if s.Exited() {
		s.t.Fatalf("an agent exited by itself, with status %d:\n%s", s.Wait(), s.Stderr())
	}
}

// crash is a kill -9. One in three also takes some or all of what the agent had not fsynced.
func (s *shipper) crash(random *rand.Rand) {
	s.expectRunning()
	switch random.IntN(6) {
	case 0:
		s.power.Cut(s)
	case 1:
		s.power.CutLeniently(s, random)
	default:
		s.power.Kill(s)
	}
	s.start()
}

type testbed struct {
	t            *testing.T
	random       *rand.Rand
	brokers      brokers
	files, relay *shipper
	// stopWriters returns how many words each has written.
	stopWriters func() map[string]int
}

func startTestbed(t *testing.T, cluster brokers, delivery string) *testbed {
	b, dir := &testbed{t: t, random: faultrig.Seeded(t), brokers: cluster}, t.TempDir()
	for _, topic := range topics {
		agenttest.CreateTopic(t, cluster.addrs[0], topic, 3, len(cluster.addrs), nil)
	}
	logs, inbox := filepath.Join(dir, "logs"), filepath.Join(dir, "inbox")
	must(t, os.Mkdir(logs, 0o700))
	must(t, os.Mkdir(inbox, 0o700))
	locals := fmt.Sprintf("locals {\nbrokers = [\"%s\"]\ndelivery = %q\nhold = %q\n}\n", strings.Join(cluster.addrs, `", "`), delivery, holdTimeout)
	b.files, b.relay = startShipper(t, dir, locals+shipperPipeline), startShipper(t, t.TempDir(), locals+relayPipeline)
	// What is rotated before a tail source's first start is none of its business.
	agenttest.WaitFor(t, "the tail sources' cursors", func() bool {
		b.files.expectRunning()
		cursors, _ := filepath.Glob(filepath.Join(dir, "data/sources/tail/*/cursor"))
		return len(cursors) == 3
	})
	b.startWriters(&writer{name: "app", dir: logs, step: logText}, &writer{name: "routed", dir: logs, step: logText},
		&writer{name: "pod", dir: logs, step: logContainer}, &writer{name: "spool", dir: inbox, step: spool})
	return b
}

func (b *testbed) startWriters(writers ...*writer) {
	ctx, stop := context.WithCancel(b.t.Context())
	var running errgroup.Group
	for _, w := range writers {
		w.random = rand.New(rand.NewPCG(b.random.Uint64(), 0))
		running.Go(func() error { return w.run(ctx) })
	}
	b.stopWriters = sync.OnceValue(func() map[string]int {
		stop()
		must(b.t, running.Wait())
		written := map[string]int{}
		for _, w := range writers {
			written[w.name] = w.words
		}
		return written
	})
	b.t.Cleanup(func() { b.stopWriters() })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
