//go:build interop

package logtools

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/testrig"
)

const topic = "logs"

// A rig is a folder and a broker, which stays readable while the agent under test is stopped.
type rig struct {
	t           *testing.T
	dir, broker string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{t: t, dir: t.TempDir(), broker: agenttest.FreeAddr(t)}
	pipeline := agenttest.WritePipeline(t, t.TempDir(), fmt.Sprintf("broker {\n listen = %q\n}\n", r.broker))
	agenttest.Start(t, pipeline).AwaitListener(r.broker)
	agenttest.CreateTopic(t, r.broker, topic, 1, 1, nil)
	return r
}

// pipeline writes a pipeline from a source with the given attributes to the topic, headers included.
func (r *rig) pipeline(sourceType, attributes string) (path string) {
	return agenttest.WritePipeline(r.t, r.dir, fmt.Sprintf(`
source %q "in" {
  %s
  channels = [channel.buffer]
}
channel "wal" "buffer" {}
sink "kafka" "out" {
  channel = channel.buffer
  brokers = [%q]
  topic   = %q
  headers = ["*"]
}
`, sourceType, attributes, r.broker, topic))
}

func (r *rig) records() agenttest.Records { return agenttest.ReadTopic(r.t, r.broker, topic)[0] }

func (r *rig) awaitRecords(count int) { agenttest.AwaitRecords(r.t, r.broker, topic, count) }

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) writeFile(name, text string) (path string) {
	r.t.Helper()
	must(r.t, os.WriteFile(r.path(name), []byte(text), 0o600))
	return r.path(name)
}

// findTool also looks in /usr/sbin, which is not on an ordinary user's PATH.
func findTool(t *testing.T, program, debianPackage string) (path string) {
	t.Helper()
	if path, err := exec.LookPath(filepath.Join("/usr/sbin", program)); err == nil {
		return path
	}
	must(t, testrig.Require(program, debianPackage))
	return program
}

// runTool runs a program that must succeed.
func runTool(t *testing.T, path, stdin string, args ...string) {
	t.Helper()
	cmd := exec.Command(path, args...)
	cmd.Stdin = strings.NewReader(stdin)
	process, err := testrig.Start(cmd)
	must(t, err)
	must(t, process.Succeed(agenttest.Patience))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
