//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/e2e/faultrig"
)

func TestTornWALTailIsCutAndAllBeforeItDelivered(t *testing.T) {
	t.Parallel()
	w := newStoredWAL(t)
	last := w.entries[len(w.entries)-1]
	for kept := faultrig.Seeded(t).IntN(stride); kept < last.bytes; kept += stride {
		for _, zeros := range []int{0, 4096} {
			t.Run(fmt.Sprintf("%d bytes and %d zeros", kept, zeros), func(t *testing.T) {
				s := w.clone(t)
				s.edit(last.file, func(data []byte) []byte { return append(data[:last.offset+kept], make([]byte, zeros)...) })
				s.edit(w.formatFile, func([]byte) []byte { return w.formatBeforeLast }) // its fsync never ended
				s.verifyWAL()
				v, _ := s.drainToStdout()
				v.expectAllBut(t, last.lines)
				s.expectDrained()
			})
		}
	}
}

func TestZerosAfterTheLastWALEntryCostNothing(t *testing.T) {
	t.Parallel()
	w := newStoredWAL(t)
	s := w.clone(t)
	s.edit(w.entries[len(w.entries)-1].file, func(data []byte) []byte { return append(data, make([]byte, 1<<16)...) })
	v, _ := s.drainToStdout()
	v.expectAllOnce(t)
	s.expectDrained()
}

func TestFlippedWALByteCostsAtMostItsEntry(t *testing.T) {
	t.Parallel()
	w := newStoredWAL(t)
	count := len(w.entries)
	for name, e := range map[string]storedEntry{"sealed file": w.entries[1], "last file": w.entries[count-2], "last entry": w.entries[count-1]} {
		for part, c := range map[string]struct {
			at   int
			lost []span
		}{"length prefix": {0, nil}, "header": {8, []span{e.lines}}, "data": {e.bytes - 1, []span{e.lines}}} {
			t.Run(name+", "+part, func(t *testing.T) {
				s := w.clone(t)
				s.edit(e.file, func(data []byte) []byte { data[e.offset+c.at] ^= 0x40; return data })
				if result := agenttest.Exec(t, "", "wal", "verify", "-f", s.pipeline()); result.Status != 1 {
					t.Errorf("agent wal verify exited with status %d, want 1: %s", result.Status, result.Stdout)
				}
				v, log := s.drainToStdout()
				v.expectAllBut(t, c.lost...)
				if place := fmt.Sprintf("at offset %d", e.offset); !strings.Contains(log, e.file) || !strings.Contains(log, place) {
					t.Errorf("the log does not name the damage in %s %s", e.file, place)
				}
			})
		}
	}
}

// A crash can come between deleting a delivered file and saving the cursor.
func TestCursorOlderThanTheFirstWALFileResumesThere(t *testing.T) {
	t.Parallel()
	w := newStoredWAL(t)
	s := w.clone(t)
	must(t, os.Remove(s.logFiles()[0]))
	next := slices.IndexFunc(w.entries, func(e storedEntry) bool { return e.file != w.entries[0].file })
	v, log := s.drainToStdout()
	v.expectAllBut(t, span{1, w.entries[next].lines.first - 1})
	if strings.Contains(log, "damage") {
		t.Error("the agent took a delivered file for damage")
	}
	s.expectDrained()
}

// storedWAL is a stopped shipper with undelivered entries in two files.
type storedWAL struct {
	*shipper
	entries          []storedEntry
	formatFile       string
	formatBeforeLast []byte // that file says how far the log has been fsynced
}

type storedEntry struct {
	file          string
	offset, bytes int
	lines         span
}

func newStoredWAL(t *testing.T) *storedWAL {
	w := &storedWAL{shipper: newShipper(t, agenttest.FreeAddr(t))}
	w.maxSize, w.width, w.shutdownTimeout = "64KiB", 40, "1ms"
	agent := w.start()
	awaitLog(t, agent, "running")
	formats, err := filepath.Glob(filepath.Join(w.logDir(), "format-*"))
	must(t, err)
	w.formatFile = filepath.Base(formats[0])
	for len(w.logFiles()) < 2 {
		w.addEntry(agent, 50)
	}
	for range 3 {
		w.formatBeforeLast = w.read(w.formatFile)
		w.addEntry(agent, 2)
	}
	agent.Stop()
	return w
}

func (w *storedWAL) addEntry(agent *agenttest.Agent, lines int) {
	files := w.logFiles()
	e := storedEntry{file: filepath.Base(files[len(files)-1]), lines: span{w.written + 1, w.written + lines}}
	e.offset = len(w.read(e.file))
	w.awaitFinished(agent, w.drop(lines))
	e.bytes = len(w.read(e.file)) - e.offset
	w.entries = append(w.entries, e)
}

// clone returns a shipper with a copy of the data directory, and a stdout sink.
func (w *storedWAL) clone(t *testing.T) *shipper {
	s := newShipper(t, "")
	s.stdout, s.maxSize, s.width, s.written = true, w.maxSize, w.width, w.written
	must(t, os.CopyFS(s.dataDir, os.DirFS(w.dataDir)))
	return s
}

func (s *shipper) read(logFile string) []byte {
	data, err := os.ReadFile(filepath.Join(s.logDir(), logFile))
	must(s.t, err)
	return data
}

func (s *shipper) edit(logFile string, change func([]byte) []byte) {
	must(s.t, os.WriteFile(filepath.Join(s.logDir(), logFile), change(s.read(logFile)), 0o600))
}

// drainToStdout is finish for a stdout sink. It also returns the agent's log.
func (s *shipper) drainToStdout() (v verdict, log string) {
	out, err := os.Create(filepath.Join(s.home, "stdout"))
	must(s.t, err)
	defer out.Close()
	printed := func() string {
		text, err := os.ReadFile(out.Name())
		must(s.t, err)
		return string(text)
	}
	s.drop(1)
	cmd := exec.Command(agenttest.Binary(s.t), "run", "-f", s.pipeline())
	cmd.Stdout = out
	agent := agenttest.StartCommand(s.t, cmd)
	await(s.t, agent, "the last line", func() bool { return strings.Contains(printed(), line(s.written, s.width)) })
	agent.Stop()
	lines := newChecker(s.width)
	for text := range strings.Lines(printed()) {
		lines.add(strings.TrimSuffix(text, "\n"))
	}
	return lines.verdict(s.written), agent.Stderr()
}
