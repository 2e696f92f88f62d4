//go:build linux

package archive

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/e2e/faultrig"
	"github.com/millrace/millrace/internal/powercut"
)

// archiver has a memory channel, so a 200 is the file sink's own acknowledgement.
type archiver struct {
	t                       *testing.T
	addr, pipeline, archive string
	// sent has every line, and whether it was acknowledged.
	sent map[string]bool
}

func newArchiver(t *testing.T, dataDir, archive, compression string) *archiver {
	a := &archiver{t: t, addr: agenttest.FreeAddr(t), archive: archive, sent: map[string]bool{}}
	a.pipeline = agenttest.WritePipeline(t, t.TempDir(), fmt.Sprintf(`
data_dir = %q
source "http" "in" {
  listen      = %q
  ack_timeout = "1h"
  channels    = [channel.c]
}
channel "memory" "c" {}
sink "file" "out" {
  channel     = channel.c
  path        = "%s/${event.headers.app}/logs/app.log"
  compression = %q
  roll_size   = "20KiB"
}`, dataDir, a.addr, archive, compression))
	return a
}

// post sends new lines for two paths. The channel says whether they were acknowledged, and then sent knows it too.
func (a *archiver) post() <-chan bool {
	var lines []string
	var body strings.Builder
	for i := range 40 {
		line := fmt.Sprintf("line %d %x", len(a.sent), strings.Repeat(fmt.Sprint(time.Now().UnixNano()), 4))
		lines, a.sent[line] = append(lines, line), false
		fmt.Fprintf(&body, `{"body":%q,"headers":{"app":"app%d"}}`, line, i%2)
	}
	answer := make(chan bool, 1)
	go func() {
		client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: agenttest.Patience}
		response, err := client.Post("http://"+a.addr, "application/json", strings.NewReader(body.String()))
		acked := err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		for _, line := range lines {
			a.sent[line] = acked
		}
		answer <- acked
	}()
	return answer
}

func (a *archiver) mustPost() {
	if !<-a.post() {
		a.t.Fatal("a request was refused")
	}
}

func unpack(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	switch extension := filepath.Ext(path); {
	case err != nil || extension == ".log":
		return data, err
	case extension == ".zst":
		return zstd.DecodeTo(nil, data)
	case extension == ".gz":
		text, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(text)
	}
	return nil, fmt.Errorf("%s is unfinished", path)
}

// judge lets the agent finish what is left, and counts the acknowledged lines that the files lack. No line
// was sent twice, so none may be there twice.
func (a *archiver) judge() (lost int) {
	last := agenttest.Exec(a.t, "", "run", "-f", a.pipeline, "--once")
	found := map[string]bool{}
	err := filepath.WalkDir(a.archive, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := unpack(path)
		for line := range strings.Lines(string(text)) {
			line, whole := strings.CutSuffix(line, "\n")
			if _, sent := a.sent[line]; !sent || !whole || found[line] {
				a.t.Errorf("%s has a torn or repeated line: %q", path, line)
			}
			found[line] = true
		}
		return err
	})
	if err != nil {
		a.t.Fatal(err)
	}
	for line, acked := range a.sent {
		if acked && !found[line] {
			lost++
		}
	}
	if (last.Status != 0) != (lost > 0) {
		a.t.Errorf("the last run exited with status %d", last.Status)
	}
	a.t.Logf("of %d lines sent, %d are archived and %d lost", len(a.sent), len(found), lost)
	return lost
}

func onDisk(t *testing.T, compression string) (*archiver, *powercut.Disk) {
	dir := t.TempDir()
	return newArchiver(t, dir+"/data", dir+"/srv/archive", compression), powercut.Watch(t, dir)
}

func (a *archiver) startOn(disk *powercut.Disk) *agenttest.Agent {
	agent := agenttest.StartCommand(a.t, disk.Command(agenttest.Binary(a.t), "run", "-f", a.pipeline))
	agent.AwaitListener(a.addr)
	return agent
}

func TestPowerCutsLoseNoAcknowledgedLineAndLeaveOnlyValidFiles(t *testing.T) {
	for _, compression := range []string{"none", "gzip", "zstd"} {
		t.Run(compression, func(t *testing.T) {
			t.Parallel()
			random := faultrig.Seeded(t)
			a, disk := onDisk(t, compression)
			for round := range cutRounds {
				agent := a.startOn(disk)
				if round%2 == 0 { // else the cut may fall in the recovery
					a.mustPost()
				}
				stalled := disk.StallAfter(random.IntN(50))
				answer := a.post()
				for running := true; running; {
					select {
					case acked := <-answer:
						if !acked {
							t.Fatal("a request was refused")
						}
						answer = a.post()
					case <-stalled:
						running = false
					}
				}
				time.Sleep(20 * time.Millisecond) // for the agent to promise what it should not
				[]func(powercut.Process){disk.Cut, func(p powercut.Process) { disk.CutLeniently(p, random) }, disk.Kill}[round%3](agent)
				<-answer
			}
			if lost := a.judge(); lost > 0 {
				t.Errorf("%d acknowledged lines are lost", lost)
			}
		})
	}
}

// This shows that the test above can fail.
func TestWithoutItsFsyncsAFileLosesLinesToAPowerCut(t *testing.T) {
	t.Parallel()
	a, disk := onDisk(t, "none")
	disk.Ignore(regexp.MustCompile(`\.tmp$`))
	agent := a.startOn(disk)
	a.mustPost()
	disk.Cut(agent)
	if a.judge() == 0 {
		t.Error("the checker saw no loss")
	}
}

func TestAFileThatAKilledRunRenamedKeepsItsNameThroughAPowerCut(t *testing.T) {
	t.Parallel()
	a, disk := onDisk(t, "none")
	agent := a.startOn(disk)
	a.mustPost()
	disk.Kill(agent)
	unfinished, err := filepath.Glob(a.archive + "/*/logs/.*.tmp")
	if err != nil || len(unfinished) != 2 {
		t.Fatalf("unfinished files: %v, %v; want two", unfinished, err)
	}
	for _, path := range unfinished { // as a run leaves them that is killed before the folder's fsync
		if err := os.Rename(path, filepath.Join(filepath.Dir(path), "app.log")); err != nil {
			t.Fatal(err)
		}
	}
	agent = agenttest.StartCommand(t, disk.Command(agenttest.Binary(t), "run", "-f", a.pipeline, "--once"))
	if status := agent.Wait(); status != 0 {
		t.Fatalf("the second run exited with status %d", status)
	}
	disk.Cut(agent)
	if lost := a.judge(); lost > 0 {
		t.Errorf("%d acknowledged lines are lost", lost)
	}
}

func TestAFullDiskIsWaitedForAndRepeatsNoLine(t *testing.T) {
	refusal := faultrig.InNamespace(t, func() {
		disk := faultrig.MountSmallDisk(t, 1<<20)
		for _, compression := range []string{"none", "gzip", "zstd"} {
			a := newArchiver(t, t.TempDir(), filepath.Join(disk.Dir, compression), compression)
			agent := agenttest.Start(t, a.pipeline)
			agent.AwaitListener(a.addr)
			a.mustPost()
			disk.FillLeaving(0)
			answer := a.post()
			agenttest.WaitFor(t, "the disk to be full", func() bool {
				select {
				case <-answer: // it fitted in the files' last pages
					answer = a.post()
				default:
				}
				return strings.Contains(agent.Stderr(), "no space left on device")
			})
			disk.Release()
			if !<-answer {
				t.Error("the request that waited was refused")
			}
			a.mustPost()
			agent.Stop()
			if lost := a.judge(); lost > 0 {
				t.Errorf("%d acknowledged lines are lost", lost)
			}
		}
	})
	if refusal != nil {
		t.Skip(refusal)
	}
}
