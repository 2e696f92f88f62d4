//go:build linux

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/e2e/faultrig"
)

const (
	logsTopic      = "logs"
	logsPartitions = 3
	shipperName    = "line"
)

// Batches are small, so that several are in flight for a partition.
const shipperPipeline = `
source "spooldir" "inbox" {
  dir       = "inbox"
  ignore    = ["*.tmp"]
  order     = "name"
  when_done = "delete"
  settle    = "0s"
  channels  = [channel.buffer]
}
channel %q "buffer" {}
sink "kafka" "out" {
  channel    = channel.buffer
  brokers    = ["%s"]
  topic      = %q
  batch_size = "1KiB"
}`

func TestAgentShipsEveryLineOnceWhileLeadersAreKilled(t *testing.T) {
	t.Parallel()
	for _, channel := range []string{"wal", "memory"} {
		t.Run(channel, func(t *testing.T) {
			random := faultrig.Seeded(t)
			s := startShipper(t, channel)
			for range leaderKills {
				s.cluster.AwaitInSync()
				leader := s.cluster.Leader(logsTopic, random.Int32N(logsPartitions))
				// With one follower paused, the other gets batches that can't be answered yet.
				follower := s.cluster.Broker((leader.ID+random.Int32N(2))%copies + 1)
				s.dropFiles(1 + random.IntN(20))
				if random.IntN(2) == 0 {
					follower.Pause()
				}
				s.dropFiles(1 + random.IntN(20))
				if leader.Exited() {
					t.Fatalf("%v exited by itself", leader)
				}
				leader.Kill()
				follower.Resume()
				s.dropFiles(1 + random.IntN(20))
				s.awaitDelivery(follower)
				s.cluster.Start()
			}
			s.audit()
		})
	}
}

// shipper is an agent that ships numbered lines into a cluster.
type shipper struct {
	t       *testing.T
	cluster *agenttest.Cluster
	agent   *agenttest.Agent
	inbox   string
	written int
}

func startShipper(t *testing.T, channel string) *shipper {
	home := t.TempDir()
	s := &shipper{t: t, cluster: agenttest.StartCluster(t, copies, quickFailover), inbox: filepath.Join(home, "inbox")}
	must(t, os.Mkdir(s.inbox, 0o700))
	s.cluster.AwaitInSync()
	agenttest.CreateTopic(t, s.cluster.Brokers[0].Addr, logsTopic, logsPartitions, copies, nil)
	pipeline := fmt.Sprintf(shipperPipeline, channel, strings.Join(s.cluster.Addrs(), `", "`), logsTopic)
	s.agent = agenttest.Start(t, agenttest.WritePipeline(t, home, pipeline))
	s.dropFiles(1)
	s.awaitDelivery(s.cluster.Brokers[0])
	return s
}

// dropFiles adds files one after another, and returns right after the last.
func (s *shipper) dropFiles(count int) {
	for range count {
		time.Sleep(5 * time.Millisecond)
		path := filepath.Join(s.inbox, fmt.Sprintf("%09d.log", s.written))
		var text []byte
		for range 200 {
			s.written++
			text = fmt.Appendln(text, record{shipperName, s.written})
		}
		must(s.t, os.WriteFile(path+".tmp", text, 0o600))
		must(s.t, os.Rename(path+".tmp", path))
	}
}

func (s *shipper) awaitDelivery(witness *agenttest.Broker) {
	agenttest.WaitUntilNil(s.t, "the lines to arrive", func() error {
		if s.agent.Exited() {
			s.t.Fatalf("the agent exited with status %d", s.agent.Wait())
		}
		if count := agenttest.CountRecords(s.t, witness.Addr, logsTopic); count < s.written {
			return fmt.Errorf("the topic holds %d of %d", count, s.written)
		}
		return nil
	})
}

func (s *shipper) audit() {
	s.agent.Stop()
	s.cluster.AwaitInSync()
	arrivals := map[record]int{}
	for index, records := range agenttest.ReadTopic(s.t, s.cluster.Brokers[0].Addr, logsTopic) {
		t := newTrace()
		t.made[shipperName] = s.written
		for _, r := range records {
			line := parseRecord(r.Value)
			t.log = append(t.log, sighting{record: line, offset: r.Offset})
			arrivals[line]++
		}
		if found := check(t); len(found) > 0 || len(records) == 0 {
			s.t.Errorf("partition %d, with %d lines: %v", index, len(records), found)
		}
	}
	for number := 1; number <= s.written; number++ {
		if count := arrivals[record{shipperName, number}]; count != 1 {
			s.t.Fatalf("line %d of %d arrived %d times", number, s.written, count)
		}
	}
	if !strings.Contains(s.agent.Stderr(), "failing, will retry") {
		s.t.Error("no kill met the agent at work, so they prove nothing")
	}
	s.t.Logf("%d lines arrived once and in order, through %d kills", s.written, leaderKills)
}
