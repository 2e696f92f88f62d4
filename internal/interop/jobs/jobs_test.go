//go:build interop

package jobs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/testrig"
)

func TestOneCommandPrintsTheResultOfTheSample(t *testing.T) {
	const counts = "ERROR\t2\nINFO\t7\nWARN\t3\n"
	const alerts = `logs.billing	2026-03-02T08:00:21Z WARN order 1042: the card gateway is slow, retrying
logs.billing	2026-03-02T08:00:22Z ERROR order 1042: the card gateway timed out
logs.billing	2026-03-02T08:00:41Z WARN 3 invoices are overdue
logs.shop	2026-03-02T08:00:15Z WARN GET /search took 2140ms
logs.shop	2026-03-02T08:00:22Z ERROR order 1042: billing answered 502
`
	for name, want := range map[string]string{"flink": counts, "spark": counts, "streams": counts, "spring": alerts} {
		t.Run(name, func(t *testing.T) {
			var stdout strings.Builder
			cmd := exec.Command(script, name)
			cmd.Env, cmd.Stdout = append(os.Environ(), "MILLRACE_AGENT="+agenttest.Binary(t)), &stdout
			demo, err := testrig.Start(cmd)
			must(t, err)
			must(t, demo.Succeed(3*patience)) // Maven may have to download the libraries
			if stdout.String() != want {
				t.Errorf("it printed:\n%swant:\n%s", &stdout, want)
			}
		})
	}
}

func TestOneCommandEndsOnCtrlCEvenIfItsJobDoesNot(t *testing.T) {
	java, err := exec.LookPath("java")
	must(t, err)
	bin, temporary := t.TempDir(), t.TempDir()
	started := filepath.Join(bin, "started")
	must(t, os.WriteFile(filepath.Join(bin, "java"), fmt.Appendf(nil, `#!/bin/sh
case $* in *example.Job*) ;; *) exec '%s' "$@" ;; esac
trap '' INT TERM
touch '%s'
exec sleep 600
`, java, started), 0o700))
	cmd := exec.Command(script, "streams")
	cmd.Env = append(os.Environ(), "MILLRACE_AGENT="+agenttest.Binary(t), "TMPDIR="+temporary, "PATH="+bin+":"+os.Getenv("PATH"))
	demo, err := testrig.Start(cmd)
	must(t, err)
	killWhenDone(t, demo)
	await(t, demo, "the job to start", func() error {
		_, err := os.Stat(started)
		return err
	})

	demo.Signal(syscall.SIGINT)
	_, err = demo.Wait(agenttest.Patience)
	must(t, err)
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("it left %v behind: %v", left, err)
	}
}

func TestTransactionalJobsStayExactThroughKills(t *testing.T) {
	for name, j := range map[string]job{
		"flink":         {name: "flink", topic: "counts", check: everyCountOnce},
		"flink-pooling": {name: "flink", args: []string{"POOLING"}, topic: "counts", check: everyCountOnce},
		"streams":       {name: "streams", topic: "counts", check: everyCountOnce},
		"spring":        {name: "spring", topic: "alerts", check: everyAlertOnce},
	} {
		t.Run(name, func(t *testing.T) {
			r := startRun(t, j)
			r.loseBroker(func() *agenttest.Broker {
				coordinator, _ := r.pauseInTransaction()
				return coordinator
			})
			r.loseBroker(func() *agenttest.Broker {
				_, leader := r.pauseInTransaction()
				return leader
			})
			r.midRun(func() {
				r.pauseInTransaction()
				r.restartJob()
			})
		})
	}
}

func TestJobsStayExactWhenTheirTransactionsTimeOut(t *testing.T) {
	t.Run("streams", func(t *testing.T) {
		r := startRun(t, job{name: "streams", topic: "counts", check: everyCountOnce})
		r.midRun(r.outstayTransaction)
	})
	t.Run("spring", func(t *testing.T) {
		soon := []string{"--spring.kafka.producer.properties.transaction.timeout.ms=2000"}
		r := startRun(t, job{name: "spring", args: soon, topic: "alerts", check: everyAlertOnce})
		for range 4 { // how Spring recovers depends on which of its requests is refused first
			r.midRun(r.outstayTransaction)
		}
	})
}

func TestSparkStaysExactThroughKills(t *testing.T) {
	r := startRun(t, job{name: "spark", topic: "counts", check: lastCounts})
	r.loseBroker(func() *agenttest.Broker { return r.cluster.Leader("logs.shop", 0) })
	r.midRun(r.restartJob)
}
