//go:build interop

package jobs

import (
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/testrig"
)

// patience bounds a wait for a JVM, which is slow to start and to give up on a broker.
const patience = 5 * time.Minute

func startCluster(t *testing.T) *agenttest.Cluster {
	return agenttest.StartCluster(t, 3, map[string]string{"num.partitions": "3", "transaction.abort.timed.out.transaction.cleanup.interval.ms": "250"})
}

// errWrong marks a result that no further waiting can mend.
var errWrong = errors.New("wrong result")

// await polls until nothing is missing. It fails at once on errWrong, or if the JVM exits.
func await(t *testing.T, jvm *testrig.Process, what string, missing func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		switch err := missing(); {
		case err == nil:
			t.Logf("waited %.1f s for %s", time.Since(start).Seconds(), what)
			return
		case jvm.Exited():
			t.Fatalf("the JVM exited during the wait for %s: %v", what, err)
		case errors.Is(err, errWrong) || time.Since(start) > patience:
			t.Fatalf("waited %.1f s for %s: %v", time.Since(start).Seconds(), what, err)
		}
	}
}

// killWhenDone ends the JVM with the test, and shows the end of its log if that failed.
func killWhenDone(t *testing.T, jvm *testrig.Process) {
	t.Cleanup(func() {
		jvm.Kill()
		if log := jvm.Stderr(); t.Failed() {
			t.Logf("the log of process %d ends:\n%s", jvm.PID(), log[max(0, len(log)-20_000):])
		}
	})
}

func expectLoopbackOnly(t *testing.T, jvm *testrig.Process) {
	t.Helper()
	must(t, testrig.Require("ss", "iproute2"))
	sockets, err := exec.Command("ss", "--no-header", "--listening", "--tcp", "--numeric", "--processes").Output()
	must(t, err)
	for socket := range strings.Lines(string(sockets)) {
		if !strings.Contains(socket, fmt.Sprintf("pid=%d,", jvm.PID())) {
			continue
		}
		if local, err := netip.ParseAddrPort(strings.Fields(socket)[3]); err != nil || !local.Addr().IsLoopback() {
			t.Errorf("the JVM listens beyond loopback: %s", socket)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
