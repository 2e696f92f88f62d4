//go:build linux

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/powercut"
)

func TestASpooledFileThatAKilledRunFinishedStaysFinishedThroughAPowerCut(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	spooled := filepath.Join(dir, "inbox", "a.log")
	must(t, os.Mkdir(filepath.Dir(spooled), 0o700))
	must(t, os.WriteFile(spooled, []byte("line\n"), 0o600))
	pipeline := agenttest.WritePipeline(t, dir, `
source "spooldir" "in" {
  dir      = "inbox"
  settle   = "1h"
  channels = [channel.c]
}
channel "memory" "c" {}
sink "stdout" "out" { channel = channel.c }`)
	disk := powercut.Watch(t, dir)
	agent := agenttest.StartCommand(t, disk.Command(agenttest.Binary(t), "run", "-f", pipeline))
	agenttest.WaitFor(t, "the cursor to know the file", func() bool {
		cursor, _ := os.ReadFile(filepath.Join(dir, "data/sources/spooldir/in/cursor"))
		return bytes.Contains(cursor, []byte("a.log"))
	})
	disk.Kill(agent)
	must(t, os.Rename(spooled, spooled+".COMPLETED")) // as a run leaves it that is killed before the folder's fsync

	agent = agenttest.StartCommand(t, disk.Command(agenttest.Binary(t), "run", "-f", pipeline, "--once"))
	if status := agent.Wait(); status != 0 {
		t.Fatalf("the second run exited with status %d", status)
	}
	disk.Cut(agent)
	if _, err := os.Stat(spooled + ".COMPLETED"); err != nil {
		t.Errorf("the file is to be sent again: %v", err)
	}
}
