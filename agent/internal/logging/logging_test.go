package logging

import (
	"encoding/json"
	"errors"
	"fmt"
	stdlog "log"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/pipelines/component"
)

func TestRepeatsAreCountedAndDistinctLossesAllLogged(t *testing.T) {
	denied := errors.New("permission denied")
	for name, c := range map[string]struct {
		write  func(log *slog.Logger, i int)
		logged int
	}{
		"the same error": {func(log *slog.Logger, _ int) { log.Error("failed", "error", denied) }, 5},
		"from another local port": {func(log *slog.Logger, i int) {
			log.Error("failed", "error", fmt.Sprintf("read tcp 10.0.0.1:%d->10.0.0.2:9092: reset", i))
		}, 5},
		"one cause in many files": {func(log *slog.Logger, i int) {
			path := strings.Repeat("a", i)
			component.NewStatus(log).Report("reading "+path, fmt.Errorf("open %s: %w", path, denied))
		}, 20},
		"net/http": {func(log *slog.Logger, i int) {
			log.Warn(fmt.Sprintf("http: TLS handshake error from 10.0.0.1:%d: EOF", i))
		}, 20},
		"ever other causes": {func(log *slog.Logger, i int) { log.Warn("failed", "error", strings.Repeat("a", i+1)) }, 100},
		"other blocks":      {func(log *slog.Logger, i int) { log.With("block", i).Warn("failed", "error", denied) }, 200},
		"lost ranges":       {func(log *slog.Logger, i int) { log.Error("lost", "from_offset", i) }, 200},
		"lost files":        {func(log *slog.Logger, i int) { log.Error("skipping", "error", fmt.Errorf("%d: damaged", i)) }, 200},
		"lost, by With":     {func(log *slog.Logger, i int) { log.With("partition", i).Error("lost") }, 200},
		"loss warnings":     {func(log *slog.Logger, i int) { log.Warn("removed before it was read", "file", i) }, 200},
		"refused reloads":   {func(log *slog.Logger, _ int) { log.Error("reload refused; …", "error", denied) }, 200},
		"ordinary notes":    {func(log *slog.Logger, _ int) { log.Info("reloaded") }, 200},
	} {
		var out strings.Builder
		log, flush := New(&out, false, slog.LevelInfo)
		for i := range 200 {
			c.write(log, i)
		}
		if logged := strings.Count(out.String(), "\n"); logged != c.logged {
			t.Errorf("%s: %d were logged, want %d", name, logged, c.logged)
		}
		out.Reset()
		flush()
		if want := fmt.Sprintf(" left_out=%d\n", 200-c.logged); strings.HasSuffix(out.String(), want) != (c.logged < 200) {
			t.Errorf("%s: at the end it logged %q", name, out.String())
		}
	}
}

func TestAnOutageOfManyFilesIsCountedWhenItsWindowEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log, _ := New(&out, false, slog.LevelInfo)
		status := component.NewStatus(log)
		for range 2 {
			out.Reset()
			for i := range 50 {
				status.Report(fmt.Sprint("reading/", i), errors.New("refused"))
				status.Report(fmt.Sprint("reading/", i), nil)
			}
			time.Sleep(windowTime)
			synctest.Wait()
			if text := out.String(); strings.Count(text, "\n") != 42 || !strings.HasSuffix(text, "msg=recovered while=reading/49 left_out=30\n") {
				t.Fatalf("the log:\n%s", text)
			}
		}
	})
}

func TestLibrariesWriteToTheJSONLog(t *testing.T) {
	var out strings.Builder
	log, flush := New(&out, true, slog.LevelDebug)
	defer flush()
	Adopt(log)
	stdlog.Print("from package log")
	sarama.DebugLogger.Println("from Sarama")
	log.Info("\x1b[2J\u009b2J\u202e错误", "took", time.Second)
	var got []string
	for line := range strings.Lines(out.String()) {
		var record struct{ Level, Msg, Took string }
		if err := json.Unmarshal([]byte(line), &record); err != nil || strings.ContainsAny(line, "\x1b\u009b\u202e") {
			t.Errorf("%q: %v", line, err)
		}
		got = append(got, fmt.Sprint(record))
	}
	if want := "{WARN from package log }{DEBUG from Sarama }{INFO \x1b[2J\u009b2J\u202e错误 1s}"; strings.Join(got, "") != want {
		t.Errorf("got %q", got)
	}
}
