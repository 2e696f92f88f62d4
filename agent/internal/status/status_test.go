package status

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/agent/internal/control"
	"github.com/millrace/millrace/internal/live"
)

func outage(files ...file) *control.Status {
	now := time.Now()
	return &control.Status{Files: map[string][]file{"应用日志": files}, Snapshot: live.Snapshot{
		Time: now, Started: now.Add(-26 * time.Hour), Phase: live.Running, DataDir: "/data",
		LastReload: &live.Reload{Time: now.Add(-time.Minute), Error: "p.hcl:1:1: error: one\np.hcl:2:1: error: two\n"},
		Blocks: []live.Block{
			{
				Kind: "source", Type: "tail", Name: "应用日志", State: live.Well, Channels: []string{"buffer"}, LagBytes: 2048,
				Flow: live.Flow{Events: 12345, EventsPerSecond: 10.25, BytesPerSecond: 1024}, Counters: map[string]int64{"lost_bytes": 7, "read_bytes": 9},
			},
			{Kind: "channel", Type: "wal", Name: "buffer", State: live.Well, Fill: &live.Fill{Bytes: 1 << 28, MaxBytes: 1 << 30, SecondsUntilFull: new(3720.0)}},
			{
				Kind: "sink", Type: "kafka", Name: "out", State: live.Failing, Channels: []string{"buffer"},
				Troubles: []live.Trouble{{Activity: "sending", Error: "refused\x1b[2J", Since: now.Add(-90 * time.Second)}},
			},
			{Kind: "sink", Type: "file", Name: "spare", State: live.Well, LastError: &live.Trouble{Activity: "writing", Error: "full", Last: now.Add(-5 * time.Second)}},
			{Kind: "dead_letter", State: live.Well, Fill: &live.Fill{Bytes: 4096, MaxBytes: 1 << 20}},
		},
	}}
}

func printed(t *testing.T, status *control.Status, options Options) string {
	t.Helper()
	var out strings.Builder
	if err := Print(&out, status, options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAnOutageAtAGlance(t *testing.T) {
	got := printed(t, outage(
		file{Path: "/日志/a\n.log", Written: 10, Read: 10, Acknowledged: 10},
		file{Path: "/日志/b.log", Written: 3000, Read: 2000, Acknowledged: 952},
		file{Path: "/日志/b.log", Written: 7, Lost: 7, State: "gone"},
	), Options{})
	const want = `Agent:        running, started 1d2h ago; data in /data
Last reload:  REFUSED 1m0s ago, so the pipeline from before it runs
  p.hcl:1:1: error: one
  p.hcl:2:1: error: two
Backlog:      2KiB at source.应用日志, 256MiB in channel.buffer
Lost:         source.应用日志 lost_bytes=7
Dead letters: 4KiB of 1MiB (ok); see 'agent dead-letter list'

SOURCE    TYPE  STATE  EVENTS  EVENTS/S  BYTES/S  BEHIND  TO
应用日志  tail  ok     12,345      10.2     1KiB    2KiB  buffer

CHANNEL  TYPE  STATE   HOLDS    OF  FILL  FULL IN
buffer   wal   ok     256MiB  1GiB   25%  1h2m

SINK   TYPE   STATE    EVENTS  EVENTS/S  BYTES/S  FROM
out    kafka  FAILING       0       0.0       0B  buffer
spare  file   ok            0       0.0       0B

sink.out has been failing for 1m30s, while sending:
  refused\x1b[2J

sink.spare last failed 5s ago, while writing:
  full

Files of source.应用日志: 3, of which 1 behind
WRITTEN   READ  ACKNOWLEDGED  LOST  FILE
      7      0             0     7  /日志/b.log (gone)
  3,000  2,000           952     0  /日志/b.log
     10     10            10     0  /日志/a\n.log

BLOCK            COUNTERS
source.应用日志  lost_bytes=7
`
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestThousandsOfFilesAreCutToThoseThatMatter(t *testing.T) {
	many := func() *control.Status {
		var files []file
		for i := range int64(5000) {
			files = append(files, file{Path: fmt.Sprintf("/logs/%d.log", i), Written: i, Lost: max(0, 50-i) * min(i, 1)})
		}
		return outage(files...)
	}
	for _, c := range []struct {
		options Options
		rows    int
		want    []string
	}{
		{Options{}, 20, []string{"/logs/1.log", "/logs/4999.log", "12,497,500", "4,980 more"}},
		{Options{All: true}, 5000, nil},
		{Options{Paths: []string{"/777.", "/logs/778.log"}}, 2, []string{"/logs/777.log"}},
		{Options{Paths: []string{"777"}, AsJSON: true}, 5, []string{`{"path":"/logs/777.log","written_bytes":777,`}},
		{Options{Paths: []string{"other"}}, 0, []string{"No source knows a file with other in its path"}},
	} {
		got := printed(t, many(), c.options)
		if rows := strings.Count(got, "/logs/"); rows != c.rows {
			t.Errorf("%+v: %d files, want %d", c.options, rows, c.rows)
		}
		for _, want := range c.want {
			if !strings.Contains(got, want) {
				t.Errorf("%+v: no %q in:\n%s", c.options, want, got)
			}
		}
	}
}

func TestAFileIsFoundByTheNameThatItHasOnDisk(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for _, err := range []error{os.WriteFile("a.log.COMPLETED", nil, 0o600), os.WriteFile("b.log", nil, 0o600), os.Symlink("b.log", "current"), os.Symlink(dir, "link")} {
		if err != nil {
			t.Fatal(err)
		}
	}
	a, b := filepath.Join(dir, "a.log"), filepath.Join(dir, "b.log")
	for path, want := range map[string]string{"a.log.COMPLETED": a, "link/a.log.COMPLETED": a, "current": b, "link/b.log": b} {
		status := outage(file{Path: a, State: "finished"}, file{Path: b}, file{Path: "/elsewhere/a.log", State: "finished"})
		if keepFiles(status, []string{path}); len(status.Files["应用日志"]) != 1 || status.Files["应用日志"][0].Path != want {
			t.Errorf("%s gave %v", path, status.Files)
		}
	}
}

func TestATappedEventCannotSteerTheTerminal(t *testing.T) {
	const steering = "\x1b]0;x\a\r\n\x7f\u009b\u202e"
	e := live.Event{
		Block: "source.in", Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.Local), Skipped: 3,
		Body: []byte("错误" + steering + "\x9b"), Headers: map[string]string{"\x1b": "\u009b"},
	}
	var text, asJSON strings.Builder
	if PrintEvent(&text, e, true) != nil || PrintEventJSON(&asJSON, e) != nil {
		t.Fatal("it could not print")
	}
	if want := "(3 skipped)\n03:04:05.000 source.in | 错误" + `\x1b]0;x\a\r\n\x7f\u009b\u202e\x9b` + "\n  " + `\x1b="\u009b"` + "\n"; text.String() != want {
		t.Errorf("got %q", text.String())
	}
	if want := `{"body":"错误\u001b]0;x\u0007\r\n\u007f\u009b\u202e\ufffd","body_base64":"`; !strings.HasPrefix(asJSON.String(), want) {
		t.Errorf("got %q", asJSON.String())
	}
}
