package cluster_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
)

// prepare gives the script free ports and a folder of its own, and stops what it starts.
func prepare(t *testing.T) (addrs []string, data string) {
	t.Helper()
	data = t.TempDir()
	for id := 1; id <= 3; id++ {
		addrs = append(addrs, agenttest.FreeAddr(t))
		t.Setenv(fmt.Sprint("MILLRACE_MEMBER_", id), agenttest.FreeAddr(t))
	}
	t.Setenv("MILLRACE_ADDRESSES", strings.Join(addrs, ","))
	t.Setenv("MILLRACE_AGENT", agenttest.Binary(t))
	t.Setenv("MILLRACE_DATA", data)
	t.Cleanup(func() { script(t, "stop") })
	return addrs, data
}

func script(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.Command("./cluster.sh", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("cluster.sh %v: %v\n%s", args, err, output)
	}
	return string(output)
}

func membersUp(shown string) int {
	return len(regexp.MustCompile(`(?m)^\d .* up `).FindAllString(shown, -1))
}

func TestTheReadmesSteps(t *testing.T) {
	addrs, _ := prepare(t)
	if shown := script(t, "start"); membersUp(shown) != 3 {
		t.Fatalf("start shows:\n%s", shown)
	}
	agenttest.Output(t, "hello\n", "produce", "--bootstrap-server", addrs[0], "--topic", "logs")
	script(t, "stop", "1")
	agenttest.WaitFor(t, "two members to be shown as up", func() bool { return membersUp(script(t, "show")) == 2 })
	read := agenttest.Output(t, "", "consume", "--bootstrap-server", addrs[1], "--topic", "logs", "--from-beginning", "--max-messages", "1")
	if read != "hello\n" {
		t.Errorf("read %q", read)
	}
	if shown := script(t, "start"); membersUp(shown) != 3 || !strings.Contains(shown, "Partitions: 3; under-replicated: 0") {
		t.Errorf("the second start shows:\n%s", shown)
	}
	script(t, "stop")
	for _, addr := range addrs {
		if conn, err := net.Dial("tcp", addr); err == nil {
			_ = conn.Close()
			t.Errorf("%s still listens after stop", addr)
		}
	}
}

func TestStartNamesABrokerWhosePortIsTaken(t *testing.T) {
	addrs, _ := prepare(t)
	taken, err := net.Listen("tcp", addrs[1])
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	output, err := exec.Command("./cluster.sh", "start").CombinedOutput()
	if err == nil || !strings.Contains(string(output), "Broker 2 has exited") || !strings.Contains(string(output), addrs[1]) {
		t.Errorf("got %v:\n%s", err, output)
	}
}

func TestStopSparesAProcessThatWasGivenARecordedID(t *testing.T) {
	_, data := prepare(t)
	bystander := agenttest.StartCommand(t, exec.Command("sleep", "120"))
	record := fmt.Sprintf("%d Thu Jan  1 00:00:00 2015\n", bystander.PID())
	if err := os.WriteFile(filepath.Join(data, "1.pid"), []byte(record), 0o600); err != nil {
		t.Fatal(err)
	}
	script(t, "stop")
	if bystander.Exited() {
		t.Error("stop ended a process that start did not begin")
	}
}
