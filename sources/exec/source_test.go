package exec

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/lines"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func script(t *testing.T, text string) *settings {
	s := defaults()
	s.Command, s.Dir, s.RestartDelay = []string{"sh", "-c", text}, component.Path(t.TempDir()), 10*time.Millisecond
	return s
}

func runOnce(t *testing.T, s *settings) (*sourcetest.Pipeline, error) {
	p := new(sourcetest.Pipeline)
	env := p.Env()
	env.Once = true
	opened, err := s.Open(env)
	if err != nil {
		t.Fatal(err)
	}
	return p, opened.Run(t.Context(), p)
}

func TestArgumentsReachTheProgramAsWritten(t *testing.T) {
	s := script(t, "")
	if err := os.WriteFile(filepath.Join(string(s.Dir), "show"), []byte("#!/bin/sh\nprintf '%s\\r\\n' \"$@\" \"$WHO\"; printf '\\326\\320'"), 0o700); err != nil {
		t.Fatal(err)
	}
	s.Command, s.Env, s.Charset = []string{"./show", "$HOME; echo *", ""}, map[string]string{"WHO": "me"}, "GBK"
	p, err := runOnce(t, s)
	if got := sourcetest.Bodies(p.Events()); err != nil || !slices.Equal(got, []string{"$HOME; echo *", "", "me", "中"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOnceReportsAFailureAndKeepsTheOutput(t *testing.T) {
	p, err := runOnce(t, script(t, "echo out; echo oops >&2; exit 3 # secret"))
	if fmt.Sprint(err) != "run sh: exit status 3" || len(p.Events()) != 1 || !strings.Contains(p.Log(), "line=oops") || strings.Contains(p.Log(), "secret") {
		t.Errorf("got %v, %v, and the log %s", err, p.Events(), p.Log())
	}
}

func TestRestartFollowsItsPolicy(t *testing.T) {
	const failsTwice = `echo >>runs; n=$(wc -l <runs); echo $n; [ $n -gt 2 ]`
	for policy, want := range map[string][]string{never: {"1"}, onFailure: {"1", "2", "3"}} {
		s := script(t, failsTwice)
		s.Restart = policy
		r := sourcetest.Start(t, s)
		r.ExpectLog("is not restarted")
		r.ExpectBodies(want...)
	}
	r := sourcetest.Start(t, script(t, failsTwice))
	r.Await("five runs", func() bool { return len(r.Events()) >= 5 })
	if failed := r.Status.Counters()["failed_commands"]; failed != 2 {
		t.Errorf("%d runs failed", failed)
	}
}

func TestTheDelayDoublesWhileRunsFailQuickly(t *testing.T) {
	s, failed := &source{settings: defaults()}, errors.New("failed")
	var delays []time.Duration
	var delay time.Duration
	for range 8 {
		delay = s.nextFailureDelay(delay, 0, failed)
		delays = append(delays, delay)
	}
	delays = append(delays, s.nextFailureDelay(delay, time.Hour, failed), s.nextFailureDelay(delay, 0, nil))
	if got := fmt.Sprint(delays); got != "[1s 2s 4s 8s 16s 32s 1m0s 1m0s 1s 0s]" {
		t.Errorf("got %s", got)
	}
}

func TestAMissingProgramIsRetriedUntilItIsThere(t *testing.T) {
	s := script(t, "")
	s.Command, s.MaxRestartDelay = []string{"./late", "here"}, s.RestartDelay
	r := sourcetest.Start(t, s)
	r.ExpectLog("no such file")
	if err := os.Symlink("/bin/echo", filepath.Join(string(s.Dir), "late")); err != nil {
		t.Fatal(err)
	}
	r.ExpectLog("recovered")
}

func TestACommandThatPrintsAndFailsHasNotRecovered(t *testing.T) {
	r := sourcetest.Start(t, script(t, "echo starting; exit 1"))
	r.Await("three runs", func() bool { return len(r.Events()) >= 3 })
	if log := r.Log(); strings.Contains(log, "recovered") || r.Status.Troubles()[running] == nil {
		t.Errorf("the troubles are %v, and the log is %s", r.Status.Troubles(), log)
	}
}

func TestACommandRecoversByEndingWellOrByLasting(t *testing.T) {
	for second, longestDelay := range map[string]time.Duration{"true": time.Hour, "exec sleep 100": 20 * time.Millisecond} {
		s := script(t, "[ -e ran ] || { touch ran; exit 1; }; "+second)
		s.Restart, s.MaxRestartDelay = onFailure, longestDelay
		sourcetest.Start(t, s).ExpectLog("recovered")
	}
}

// isGone counts a zombie as gone, since a container may have nobody to reap it.
func isGone(pid string) bool {
	id, _ := strconv.Atoi(pid)
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	return syscall.Kill(id, 0) != nil || strings.Contains(string(stat), ") Z ")
}

func TestAStopEndsTheWholeGroupAndKeepsItsLastWords(t *testing.T) {
	t.Parallel()
	r := sourcetest.Start(t, script(t, `trap 'echo bye; exit' TERM; sh -c 'trap "" TERM; echo $$; exec sleep 100' & wait`))
	r.Await("the child's id", func() bool { return len(r.Events()) > 0 })
	r.Stop()
	child := r.Events()[0].Body
	r.ExpectBodies(child, "bye")
	r.Await("the end of the child", func() bool { return isGone(child) })
}

func TestWhatACommandLeavesBehindIsEndedWithIt(t *testing.T) {
	t.Parallel()
	s := script(t, "sleep 100 & echo $!")
	s.Restart = never
	r := sourcetest.Start(t, s)
	r.ExpectLog("the command has ended")
	r.Await("the end of the child", func() bool { return isGone(r.Events()[0].Body) })
}

func TestOutputWaitsForAFullChannelAfterTheCommandHasEnded(t *testing.T) {
	s := script(t, "until [ -e go ]; do sleep 0.01; done; echo 0; sleep 0.05; seq 5000; touch done")
	s.Restart = never
	r := sourcetest.Start(t, s)
	free := r.Fill()
	if err := os.WriteFile(filepath.Join(string(s.Dir), "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	r.Await("the command's end", func() bool { _, err := os.Stat(filepath.Join(string(s.Dir), "done")); return err == nil })
	free()
	var want []string
	for i := range 5001 {
		want = append(want, strconv.Itoa(i))
	}
	r.ExpectBodies(want...)
}

func TestAHeldTraceLeavesAtItsTimeout(t *testing.T) {
	s := script(t, `printf 'error\n at a\n'; exec sleep 100`)
	s.Multiline = &lines.Multiline{Start: `^\S`, Timeout: 20 * time.Millisecond}
	sourcetest.Start(t, s).ExpectBodies("error\n at a")
}

func TestStderrCannotFloodTheLog(t *testing.T) {
	p, err := runOnce(t, script(t, `head -c 300000 /dev/zero | tr '\0' x >&2; seq 50000 >&2`))
	if log := p.Log(); err != nil || len(log) > 100_000 || !strings.Contains(log, "line=xxx") || !strings.Contains(log, "line=2\n") {
		t.Errorf("got %v, and a log of %d bytes", err, len(log))
	}
}

func TestCheckExplainsMistakes(t *testing.T) {
	for want, command := range map[string][]string{
		"error command: name a program": {},
		"no shell splits it":            {"tail -F app.log"},
		"can't hold a NUL":              {"sh", "\x00"},
		"warning command:":              {"no-such-program", "a b"},
	} {
		s, c := defaults(), new(sourcetest.Checker)
		s.Command = command
		if s.Check(c); !strings.Contains(c.String(), want) {
			t.Errorf("got %q, want %q", c.String(), want)
		}
	}
}
