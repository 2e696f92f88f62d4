package agenttest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/millrace/millrace/internal/testrig"
)

// Agent is a running agent process. It is killed when the test ends, and a failed test shows its stderr.
type Agent struct {
	*testrig.Process
	t testing.TB
}

// WritePipeline writes dir/pipeline.hcl and returns its path.
func WritePipeline(t testing.TB, dir, text string) string {
	t.Helper()
	path := filepath.Join(dir, "pipeline.hcl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Start starts `agent run -f pipeline`, with any further flags.
func Start(t testing.TB, pipeline string, flags ...string) *Agent {
	t.Helper()
	return StartUnder(t, nil, pipeline, flags...)
}

// StartUnder is Start behind a wrapper command, such as prlimit and its arguments.
func StartUnder(t testing.TB, wrapper []string, pipeline string, flags ...string) *Agent {
	t.Helper()
	words := slices.Concat(wrapper, []string{Binary(t), "run", "-f", pipeline}, flags)
	return StartCommand(t, exec.Command(words[0], words[1:]...))
}

// StartCommand starts a command that the caller has prepared, say to read its stdout.
func StartCommand(t testing.TB, cmd *exec.Cmd) *Agent {
	t.Helper()
	process, err := testrig.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() && process.Stderr() != "" {
			t.Logf("stderr of %s:\n%s", cmd, process.Stderr())
		}
	})
	return &Agent{process, t}
}

// AwaitListener waits until addr accepts connections.
func (a *Agent) AwaitListener(addr string) {
	a.t.Helper()
	if err := a.Process.AwaitListener(addr, Patience); err != nil {
		a.t.Fatal(err)
	}
}

// Wait waits for the agent to exit and returns its status, which is -1 if a signal ended it.
func (a *Agent) Wait() int {
	a.t.Helper()
	state, err := a.Process.Wait(Patience)
	if err != nil {
		a.t.Fatal(err)
	}
	return state.ExitCode()
}

// Stop sends SIGTERM, and fails the test unless the agent then exits with status 0.
func (a *Agent) Stop() {
	a.t.Helper()
	a.Signal(syscall.SIGTERM)
	if status := a.Wait(); status != 0 {
		a.t.Fatalf("after SIGTERM the agent exited with status %d, want 0", status)
	}
}

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Exec runs the agent with any arguments, to its end.
func Exec(t testing.TB, stdin string, args ...string) Result {
	t.Helper()
	var stdout strings.Builder
	cmd := exec.Command(Binary(t), args...)
	cmd.Stdin, cmd.Stdout = strings.NewReader(stdin), &stdout
	agent := StartCommand(t, cmd)
	status := agent.Wait()
	return Result{stdout.String(), agent.Stderr(), status}
}

// Output is Exec for a command that must exit with status 0. It returns the command's stdout.
func Output(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	result := Exec(t, stdin, args...)
	if result.Status != 0 {
		t.Fatalf("agent %s exited with status %d", strings.Join(args, " "), result.Status)
	}
	return result.Stdout
}

// FreeAddr returns a free loopback address, reserved until the test ends, so that a server can be
// restarted on it.
func FreeAddr(t testing.TB) string {
	t.Helper()
	port, err := testrig.ReservePort()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(port.Release)
	return port.Addr
}
