//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/testrig"
)

// pipeline is the README's pipeline, as a test has edited it, in a folder with an empty inbox.
type pipeline struct {
	t     *testing.T
	dir   string
	text  string
	files int
}

func readmePipeline(t *testing.T) *pipeline {
	t.Helper()
	root, err := testrig.Root()
	must(t, err)
	readme, err := os.ReadFile(filepath.Join(root, "README.md"))
	must(t, err)
	_, text, _ := strings.Cut(string(readme), "```hcl\n")
	text, _, _ = strings.Cut(text, "```")
	p := &pipeline{t: t, dir: t.TempDir(), text: text}
	must(t, os.Mkdir(filepath.Join(p.dir, "inbox"), 0o750))
	return p
}

// pipelineTo is the README's pipeline with another Kafka in place of the bundled broker.
func pipelineTo(t *testing.T, brokers []string, topic string, sinkAttributes ...string) *pipeline {
	t.Helper()
	p := readmePipeline(t)
	p.replace("broker {}", "")
	p.replace(`"logs"`, fmt.Sprintf("%q\nbrokers = [\"%s\"]\n%s", topic, strings.Join(brokers, `", "`), joinLines(sinkAttributes)))
	return p
}

func (p *pipeline) replace(old, replacement string) {
	p.t.Helper()
	if strings.Count(p.text, old) != 1 {
		p.t.Fatalf("want %s once in the README's pipeline:\n%s", old, p.text)
	}
	p.text = strings.Replace(p.text, old, replacement, 1)
}

// spool puts whole files in the inbox, dated so that they have settled and are read in this order.
func (p *pipeline) spool(contents ...string) {
	p.t.Helper()
	for _, content := range contents {
		p.files++
		path := filepath.Join(p.dir, "inbox", fmt.Sprintf("日志 %d.log", p.files))
		modified := time.Date(2020, 1, p.files, 0, 0, 0, 0, time.UTC)
		must(p.t, os.WriteFile(path+".tmp", []byte(content), 0o600))
		must(p.t, os.Chtimes(path+".tmp", modified, modified))
		must(p.t, os.Rename(path+".tmp", path))
	}
}

// file writes the pipeline and returns its path.
func (p *pipeline) file() string { return agenttest.WritePipeline(p.t, p.dir, p.text) }

// runOnce ships the inbox, and returns the agent's log.
func (p *pipeline) runOnce() string {
	p.t.Helper()
	result := agenttest.Exec(p.t, "", "run", "-f", p.file(), "--once")
	if result.Status != 0 {
		p.t.Fatalf("agent run --once exited with status %d", result.Status)
	}
	return result.Stderr
}
