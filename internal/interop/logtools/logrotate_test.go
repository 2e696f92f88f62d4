//go:build interop

package logtools

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
)

const (
	linesPerRotation = 100
	// lateLines go to the renamed file, before the writer opens the new one.
	lateLines = 10
	// catchUpTime is many times tail's poll. It only bounds the wait of a test that is failing.
	catchUpTime = 20 * time.Second
)

// A policy is how logrotate is set up, and how the application opens its log.
type policy struct {
	name, directives string
	openFlag         int
}

var policies = []policy{
	{"create", "create", os.O_APPEND},
	{"create and compress", "create\ncompress", os.O_APPEND},
	{"create and delaycompress", "create\ncompress\ndelaycompress", os.O_APPEND},
	{"copytruncate", "copytruncate", os.O_APPEND},
	{"copytruncate without append", "copytruncate", 0},
	{"copytruncate and compress", "copytruncate\ncompress", os.O_APPEND},
	{"copytruncate and delaycompress", "copytruncate\ncompress\ndelaycompress", os.O_APPEND},
}

func TestLogrotateUnderARunningAgent(t *testing.T) {
	forEachRotation(t, func(r *rotation) { r.rotate(10) })
}

func TestLogrotateWhileTheAgentIsStopped(t *testing.T) {
	forEachRotation(t, func(r *rotation) {
		r.rotate(2)
		r.agent.Stop()
		r.rotate(3)
		r.agent = agenttest.Start(r.t, r.pipelinePath)
		r.rotate(2)
	})
}

// forEachRotation plays the story under every policy, with a glob that matches the rotated names
// and with one that doesn't, and then checks what arrived.
func forEachRotation(t *testing.T, story func(*rotation)) {
	for _, p := range policies {
		for scope, glob := range map[string]string{"live name": "*.log", "all names": "app.log*"} {
			t.Run(p.name+"/"+scope, func(t *testing.T) {
				t.Parallel()
				r := startRotation(t, p, glob)
				story(r)
				r.checkDelivery()
			})
		}
	}
}

// A rotation is a log with its writer, its logrotate and the agent that tails it.
type rotation struct {
	*rig
	policy                          policy
	logrotate, config, pipelinePath string
	writer                          *writer
	agent                           *agenttest.Agent
	rotations                       int
}

func startRotation(t *testing.T, p policy, glob string) *rotation {
	r := &rotation{logrotate: findTool(t, "logrotate", "logrotate"), rig: newRig(t), policy: p}
	must(t, os.Mkdir(r.path("logs"), 0o700))
	log := r.path("logs/app.log")
	r.config = r.writeFile("logrotate.conf", fmt.Sprintf("%q {\nrotate 20\n%s\n}\n", log, p.directives))
	r.pipelinePath = r.pipeline("tail", fmt.Sprintf(`paths = ["logs/%s"]`, glob))
	r.writer = startWriter(t, log, p.openFlag)
	r.agent = agenttest.Start(t, r.pipelinePath)
	r.awaitRecords(1)
	return r
}

// rotate never waits for the agent.
func (r *rotation) rotate(times int) {
	for range times {
		runTool(r.t, r.logrotate, "", "--force", "--state", r.path("logrotate.state"), r.config)
		r.rotations++
		if strings.HasPrefix(r.policy.directives, "create") {
			r.writer.awaitMore(lateLines)
			r.writer.reopen()
		}
		r.writer.awaitMore(linesPerRotation)
	}
}

// checkDelivery wants each line that survives in some file exactly once. Logrotate itself destroys
// others, written between a copy and its truncation or to a file that it has compressed; those may
// arrive once or not at all.
func (r *rotation) checkDelivery() {
	r.writer.stop()
	survivors := r.survivors()
	if missing := r.awaitLines(survivors); len(missing) > 0 {
		r.t.Errorf("%d of %d surviving lines did not arrive, from %q in %s", len(missing), len(survivors), missing[0], survivors[missing[0]])
	}
	r.agent.Stop()
	agenttest.Output(r.t, "", "run", "-f", r.pipelinePath, "--once") // brings out any repeat that was still to come

	unseen := map[string]bool{}
	for number := range r.writer.count() {
		unseen[numberedLine(number)] = true
	}
	var surplus []string
	for _, line := range r.records().Values() {
		if !unseen[line] {
			surplus = append(surplus, line)
		}
		delete(unseen, line)
	}
	if len(surplus) > 0 {
		r.t.Errorf("%d records are repeats or were never written, from %.100q in %s", len(surplus), surplus[0], survivors[surplus[0]])
	}
}

// awaitLines returns those of the lines that are still missing after catchUpTime, in the order written.
func (r *rotation) awaitLines(wanted map[string]string) (missing []string) {
	deadline := time.Now().Add(catchUpTime)
	agenttest.WaitFor(r.t, "the surviving lines", func() bool {
		arrived := map[string]bool{}
		for _, line := range r.records().Values() {
			arrived[line] = true
		}
		missing = nil
		for number := range r.writer.count() {
			if line := numberedLine(number); wanted[line] != "" && !arrived[line] {
				missing = append(missing, line)
			}
		}
		return len(missing) == 0 || time.Now().After(deadline)
	})
	return missing
}

// survivors maps each line that is still on disk to the name of its file.
func (r *rotation) survivors() map[string]string {
	files, err := os.ReadDir(r.path("logs"))
	must(r.t, err)
	if len(files) != r.rotations+1 {
		r.t.Fatalf("%d rotations left the files %v", r.rotations, files)
	}
	lines := map[string]string{}
	for _, file := range files {
		for _, line := range linesIn(readLog(r.t, filepath.Join(r.path("logs"), file.Name()))) {
			lines[line] = file.Name()
		}
	}
	if least := r.rotations * linesPerRotation; len(lines) < least {
		r.t.Fatalf("only %d lines survive, want at least %d", len(lines), least)
	}
	return lines
}

func readLog(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	must(t, err)
	if filepath.Ext(path) != ".gz" {
		return content
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(content))
	must(t, err)
	content, err = io.ReadAll(unzipped)
	must(t, err)
	return content
}
