//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
)

// The tools behind kafka-cluster.sh, kafka-leader-election.sh, kafka-log-dirs.sh and kafka-reassign-partitions.sh.
const (
	clusterTool  apachekafka.Tool = "org.apache.kafka.tools.ClusterTool"
	electionTool apachekafka.Tool = "org.apache.kafka.tools.LeaderElectionCommand"
	logDirsTool  apachekafka.Tool = "org.apache.kafka.tools.LogDirsCommand"
	reassignTool apachekafka.Tool = "org.apache.kafka.tools.reassign.ReassignPartitionsCommand"
)

// bundledCluster runs the example's three brokers. It returns the first one's address, and the third.
func bundledCluster(t *testing.T) (addr string, third *agenttest.Agent) {
	t.Helper()
	env := append(os.Environ(), "MILLRACE_DATA="+t.TempDir())
	for id := 1; id <= 3; id++ {
		env = append(env, fmt.Sprintf("MILLRACE_MEMBER_%d=%s", id, agenttest.FreeAddr(t)))
	}
	addrs := []string{agenttest.FreeAddr(t), agenttest.FreeAddr(t), agenttest.FreeAddr(t)}
	for i, addr := range addrs {
		cmd := exec.Command(agenttest.Binary(t), "run", "-f", "../../examples/cluster/pipeline.hcl")
		cmd.Env = append([]string{fmt.Sprint("MILLRACE_ID=", i+1), "MILLRACE_LISTEN=" + addr}, env...)
		third = agenttest.StartCommand(t, cmd)
	}
	ours(t, addrs[0], "", "cluster", "wait", "--members", "3")
	return addrs[0], third
}

func expectMatch(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Fatalf("no match for %q in:\n%s", pattern, text)
		}
	}
}

// awaitOutput runs one of our commands until it prints a match.
func awaitOutput(t *testing.T, addr, pattern string, args ...string) {
	t.Helper()
	agenttest.WaitFor(t, fmt.Sprintf("%q from %v", pattern, args), func() bool {
		return regexp.MustCompile("(?m)" + pattern).MatchString(agenttest.Exec(t, "", append(args, "--bootstrap-server", addr)...).Stdout)
	})
}

// reassignmentFile moves partition 0 of "orders".
func reassignmentFile(t *testing.T, replicas string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "moves.json")
	must(t, os.WriteFile(path, []byte(`{"version":1,"partitions":[{"topic":"orders","partition":0,"replicas":[`+replicas+`]}]}`), 0o600))
	return path
}

// expectSameSize compares the size of orders-0 on a broker, as our log-dirs and Java's give it.
func expectSameSize(t *testing.T, addr, broker string) {
	t.Helper()
	var dirs []struct{ Replicas []struct{ Bytes int } }
	must(t, json.Unmarshal([]byte(ours(t, addr, "", "cluster", "log-dirs", "--id", broker, "--topic", "orders", "--json")), &dirs))
	if len(dirs) != 1 || len(dirs[0].Replicas) != 1 || dirs[0].Replicas[0].Bytes == 0 {
		t.Fatalf("log-dirs gives %+v", dirs)
	}
	expectMatch(t, java(t, logDirsTool, addr, "", "--describe", "--broker-list", broker),
		fmt.Sprintf(`"partition":"orders-0","size":%d,`, dirs[0].Replicas[0].Bytes))
}

func TestJavasAdminToolsManageTheBundledCluster(t *testing.T) {
	addr, third := bundledCluster(t)
	lines, describe := numberedLines(0, 1000), []string{"topics", "--describe", "--topic", "orders"}
	java(t, apachekafka.TopicCommand, addr, "", "--create", "--topic", "orders", "--replica-assignment", "1:2")
	ours(t, addr, joinLines(lines), "produce", "--topic", "orders")

	id := strings.TrimSpace(strings.TrimPrefix(java(t, clusterTool, addr, "", "cluster-id"), "Cluster ID:"))
	expectMatch(t, ours(t, addr, "", "cluster"), "^Cluster: "+id+"$")

	moves := reassignmentFile(t, "3,1")
	java(t, reassignTool, addr, "", "--execute", "--throttle", "1000000", "--reassignment-json-file", moves)
	awaitOutput(t, addr, `Leader: 1\tReplicas: 3,1\tIsr: \d,\d$`, describe...)
	expectMatch(t, ours(t, addr, "", describe...), `leader.replication.throttled.replicas=0:1,0:2`)
	expectMatch(t, java(t, reassignTool, addr, "", "--verify", "--reassignment-json-file", moves), "orders-0 is complete", "Clearing topic-level throttles")
	expectMatch(t, ours(t, addr, "", describe...), `Configs: $`)
	java(t, electionTool, addr, "", "--election-type", "preferred", "--all-topic-partitions")
	awaitOutput(t, addr, `Leader: 3\t`, describe...)
	expectSameSize(t, addr, "3")

	// A move onto a broker that is down stays under way. Java's tool starts none.
	ours(t, addr, "", "cluster", "move", "--reassignment-json-file", reassignmentFile(t, "1,2"))
	third.Stop()
	awaitOutput(t, addr, `^3 .* down `, "cluster")
	expectMatch(t, java(t, clusterTool, addr, "", "list-endpoints", "--include-fenced-brokers"), `^1 .* unfenced `, `^3 .* fenced `)
	ours(t, addr, "", "cluster", "move", "--reassignment-json-file", moves, "--no-wait")
	expectMatch(t, java(t, reassignTool, addr, "", "--list"), `orders-0: replicas: [123,]+\. adding: 3\. removing: 2\.`)
	expectMatch(t, expectSameDescription(t, addr, "orders"), "Adding Replicas: 3\tRemoving Replicas: 2")
	java(t, reassignTool, addr, "", "--cancel", "--preserve-throttles", "--reassignment-json-file", moves)
	awaitOutput(t, addr, `Replicas: \d,\d\tIsr: \d,\d$`, describe...)

	java(t, clusterTool, addr, "", "unregister", "--id", "3")
	expectMatch(t, ours(t, addr, "", "cluster", "wait"), "^Up: 2 members")
	expectTopic(t, addr, "orders", lines)
}

func TestClusterCommandManagesApacheKafka(t *testing.T) {
	kafka, err := apachekafka.Start(apachekafka.Config{Nodes: 3, Properties: map[string]string{"auto.leader.rebalance.enable": "false"}})
	must(t, err)
	defer kafka.Close()
	addr, lines := kafka.Addr(), numberedLines(0, 1000)
	cluster := func(args ...string) string { return ours(t, addr, "", append([]string{"cluster"}, args...)...) }
	cluster("wait", "--members", "3")
	ours(t, addr, "", "topics", "--create", "--topic", "orders", "--replica-assignment", "1:2")
	ours(t, addr, "", "topics", "--create", "--topic", "lone", "--replica-assignment", "3")
	awaitOutput(t, addr, "^Partitions: 2; under-replicated: 0; below minimum: 0; offline: 0", "cluster")
	ours(t, addr, joinLines(lines), "produce", "--topic", "orders")

	expectMatch(t, cluster("move", "--topic", "orders", "--partition", "0", "--replicas", "3,1"), `^orders-0 +1,2 +3,1$`)
	expectMatch(t, cluster(), `^1 +`+addr+` +- +up +1 +0$`, `^2 .* up +0 +0$`, `^3 .* up +2 +2$`)
	expectSameSize(t, addr, "3")

	must(t, kafka.Node(3).Stop())
	awaitOutput(t, addr, `^3 .* down +2 +0$`, "cluster")
	cluster("move", "--topic", "lone", "--partition", "0", "--replicas", "2", "--no-wait")
	awaitOutput(t, addr, `^lone-0 +none .* 2 +3 +offline, .*moving$`, "cluster")
	expectMatch(t, expectSameDescription(t, addr, "lone"), "Leader: none", "Adding Replicas: 2")
	for _, filter := range []string{"--under-replicated-partitions", "--unavailable-partitions", "--under-min-isr-partitions", "--at-min-isr-partitions"} {
		flags := []string{"--describe", "--topic", "lone", filter}
		want := regexp.MustCompile(`\tElr: .*`).ReplaceAllString(java(t, apachekafka.TopicCommand, addr, "", flags...), "")
		if got := ours(t, addr, "", append([]string{"topics"}, flags...)...); got != want {
			t.Errorf("%s prints %q, and Java's %q", filter, got, want)
		}
	}

	must(t, kafka.Node(3).Start())
	cluster("wait")
	expectMatch(t, cluster("elect"), "^orders-0 is now led by broker 3")
	cluster("replicate", "--all-topics", "--replication-factor", "2")
	expectMatch(t, cluster("drain", "--id", "3"), "Broker 3 holds no replicas")
	must(t, kafka.Node(3).Stop())
	cluster("move", "--reassignment-json-file", reassignmentFile(t, "3,1"), "--no-wait")
	expectMatch(t, cluster("move", "--cancel"), "Cancelled 1 move")
	expectMatch(t, cluster("remove", "--id", "3"), "Removed broker 3")
	expectMatch(t, cluster("wait"), "^Up: 2 members")
	expectTopic(t, addr, "orders", lines)
}
