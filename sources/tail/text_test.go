package tail

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/sources/internal/lines"
)

func (r *rig) expectEvents(want ...string) {
	r.t.Helper()
	if r.catchUp(); !slices.Equal(r.bodies(), want) {
		r.t.Fatalf("got %q\nwant %q", r.bodies(), want)
	}
}

const (
	// 错误 and 订单 in GBK.
	traceHead = "2026-01-02 ERROR \xb4\xed\xce\xf3\njava.lang.IllegalStateException: \xb6\xa9\xb5\xa5\n\tat a.B.c(B.java:1)\n"
	traceRest = "\tat a.B.d(B.java:2)\nCaused by: java.io.IOException\n\t... 2 more\n"
	trace     = "2026-01-02 ERROR 错误\njava.lang.IllegalStateException: 订单\n\tat a.B.c(B.java:1)\n" +
		"\tat a.B.d(B.java:2)\nCaused by: java.io.IOException\n\t... 2 more"
)

func TestGBKStackTraceIsOneEventWhateverComesBetween(t *testing.T) {
	for name, between := range map[string]func(*rig){
		"nothing": func(*rig) {},
		"a stop":  (*rig).restart,
		"a kill":  func(r *rig) { must(r.t, r.cursor.Save(r.records())); r.kill(); r.start() },
		"a stall": func(r *rig) { r.clock = r.clock.Add(time.Hour) },
		"rename":  func(r *rig) { r.rename("app.log", "app.log.1") },
		"copytruncate": func(r *rig) {
			r.copy("app.log", "app.log.1")
			r.overwrite("app.log", "")
		},
		"rotation and compression while stopped": func(r *rig) {
			r.stop()
			r.rename("app.log", "app.log.1")
			r.compress("app.log.1", func() {})
			r.start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "app.log")
			r.settings.Charset, r.settings.Multiline = "GBK", &lines.Multiline{Preset: "java", Timeout: 2 * time.Second}
			r.start()
			r.append("app.log", "2026-01-02 INFO before\n"+traceHead)
			r.expectEvents("2026-01-02 INFO before")
			between(r)
			r.append("app.log", traceRest)
			r.expectEvents("2026-01-02 INFO before")
			r.restart()
			r.after(2 * time.Second)
			r.expectEvents("2026-01-02 INFO before", trace)
			r.restart()
			r.after(time.Minute)
			r.expectEvents("2026-01-02 INFO before", trace)
		})
	}
}

func TestContainerPartialLinesAreJoinedAcrossRotation(t *testing.T) {
	for name, parts := range map[string][2]string{
		"CRI": {"2026-01-02T03:04:05Z stdout P one \n", "2026-01-02T03:04:06Z stdout F line\n"},
		"Docker": {
			`{"log":"one ","stream":"stdout","time":"2026-01-02T03:04:05Z"}` + "\n",
			`{"log":"line\n","stream":"stdout","time":"2026-01-02T03:04:06Z"}` + "\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "0.log")
			r.settings.Format = containerFormat
			r.start()
			r.append("0.log", parts[0])
			r.after(10 * time.Second)
			r.rename("0.log", "0.log.1")
			r.append("0.log", parts[1])
			r.expectEvents("one line")
			r.restart()
			r.append("0.log", parts[0])
			r.after(30 * time.Second)
			r.expectEvents("one line", "one ")
		})
	}
}

func TestHalfALineWaitsForItsRestButNotForEver(t *testing.T) {
	r := newRig(t, "app.log")
	r.settings.Charset = "GBK"
	r.start()
	r.append("app.log", "a\xd6")
	r.after(29 * time.Second)
	r.restart()
	r.append("app.log", "\xd0\r\nlast")
	r.expectEvents("a中")
	r.after(30 * time.Second)
	r.expectEvents("a中", "last")
	r.restart()
	r.append("app.log", "\nnext\n")
	r.expectEvents("a中", "last", "next")
}

func TestStartAtEndSkipsOnlyWhatWasThereAtTheFirstStart(t *testing.T) {
	r := newRig(t, "*.log")
	r.settings.StartAt = startAtEnd
	r.append("old.log", "\xff\xfeo\x00\n\x00")
	r.start()
	r.append("old.log", "n\x00\n\x00")
	r.expectEvents("n")
	r.stop()
	r.append("new.log", "whole\n")
	r.start().expectEvents("n", "whole")
}

func TestOldFileIsPassedOverUntilItIsWrittenTo(t *testing.T) {
	r := newRig(t, "*.log")
	r.settings.IgnoreOlder = time.Hour
	r.append("a.log", "old\n")
	r.touch("a.log", r.clock.Add(-2*time.Hour))
	r.start().expectEvents()
	r.append("a.log", "new\n")
	r.expectEvents("new")
}

func TestBusyFileDoesNotHoldUpAnother(t *testing.T) {
	r := newRig(t, "*.log").start()
	r.append("busy.log", strings.Repeat(strings.Repeat("x", 999)+"\n", 3000))
	r.append("quiet.log", "quiet\n")
	r.catchUp()
	if at := slices.Index(r.bodies(), "quiet"); at < 0 || at > 300 {
		t.Errorf("the quiet file's line came as number %d", at)
	}
}
