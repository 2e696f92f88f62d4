//go:build interop

package packages

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/testrig"
)

const (
	module = "github.com/millrace/millrace"

	// The first line's bytes are valid UTF-8 too.
	gbkText     = "\xcf\xb5\xcd\xb3\r\n\xc8\xd5\xd6\xbe 1\n\xd6\xd0\xce\xc4 2"
	decodedText = "系统\n日志 1\n中文 2"
)

var built = map[string]string{}

// dist returns the one file that matches a glob, of those that `make dist` builds for this machine.
func dist(t *testing.T, version, glob string) string {
	t.Helper()
	if built[version] == "" {
		cache, err := testrig.CacheDir("packages")
		must(t, err)
		dir := filepath.Join(cache, version)
		must(t, os.RemoveAll(dir))
		build(t, exec.Command("make", "-C", checkout(t), "dist", "VERSION="+version, "DIST="+dir, "TARGETS=linux/"+runtime.GOARCH))
		built[version] = dir
	}
	paths, _ := filepath.Glob(filepath.Join(built[version], glob))
	if len(paths) != 1 {
		t.Fatalf("%s matches %q, want one file", glob, paths)
	}
	return paths[0]
}

// build runs a command that may compile for longer than a test otherwise waits.
func build(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if report, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, report)
	}
}

// output runs a command that must succeed, and returns its stdout without the space around it.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stdout strings.Builder
	cmd.Stdout = &stdout
	process, err := testrig.Start(cmd)
	must(t, err)
	if err := process.Succeed(agenttest.Patience); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, stdout.String())
	}
	return strings.TrimSpace(stdout.String())
}

// expectMainJob has a binary ship GBK text to its own broker and read it back, in a new folder.
func expectMainJob(t *testing.T, binary string) {
	t.Helper()
	home, addr := t.TempDir(), agenttest.FreeAddr(t)
	agenttest.WritePipeline(t, home, readFile(t, filepath.Join(checkout(t), "examples/gbk-to-kafka/pipeline.hcl")))
	must(t, os.Mkdir(filepath.Join(home, "inbox"), 0o700))
	must(t, os.WriteFile(filepath.Join(home, "inbox", "a.log"), []byte(gbkText), 0o600))
	cmd := exec.Command(binary, "run", "-f", "pipeline.hcl")
	cmd.Dir, cmd.Env = home, []string{"MILLRACE_LISTEN=" + addr}
	agent := agenttest.StartCommand(t, cmd)
	agenttest.AwaitRecords(t, addr, "logs", 3)
	consume := exec.Command(binary, "consume", "--bootstrap-server", addr, "--topic", "logs", "--from-beginning", "--max-messages", "3")
	equal(t, "the topic", output(t, consume), decodedText)
	agent.Stop()
}

func versionLine(version string) string {
	return fmt.Sprintf("millrace agent %s %s linux/%s", version, runtime.Version(), runtime.GOARCH)
}

func checkout(t *testing.T) string {
	t.Helper()
	root, err := testrig.Root()
	must(t, err)
	return root
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func equal(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got\n%s\nwant\n%s", what, got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
