package tail

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/disk"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

func (r *rig) flumeEntry(name string, pos int) string {
	return fmt.Sprintf(`{"inode":%d,"pos":%d,"file":%q}`, disk.IdentityAt(r.path(name)).Inode, pos, r.path(name))
}

// stopFlume writes the position file. Whatever was written or made before is older than it, and the rest newer.
func (r *rig) stopFlume(text string) {
	path := filepath.Join(filepath.Dir(r.dir), "taildir_position.json")
	r.settings.FlumePositionFile = component.Path(path)
	must(r.t, os.WriteFile(path, []byte(text), 0o600))
	if r.clock.Before(time.Now()) {
		r.clock = time.Now()
	}
	stoppedAt := r.tick()
	for info := (disk.Info{}); info.Changed <= stoppedAt.UnixNano(); info, _ = disk.At(path) {
		must(r.t, os.Chtimes(path, stoppedAt, stoppedAt))
	}
}

// afterFlume has an old rotated file, and lines 1 to 5 in app.log, of which Flume has sent three.
func afterFlume(t *testing.T) *rig {
	r := newRig(t, "app.log")
	r.append("app.log.9", numbered(901, 909))
	r.append("app.log", numbered(1, 5))
	r.stopFlume("[" + r.flumeEntry("app.log", len(numbered(1, 3))) + "]")
	return r
}

func TestTakingOverNeitherRepeatsNorSkips(t *testing.T) {
	rotate := func(r *rig, to string, first, last int) {
		r.rename("app.log", to)
		r.append("app.log", numbered(first, last))
	}
	copyTruncate := func(r *rig, to string, first, last int) {
		r.copy("app.log", to)
		r.overwrite("app.log", numbered(first, last))
	}
	for name, meanwhile := range map[string]func(*rig){
		"grown":                    func(r *rig) { r.append("app.log", numbered(6, 20)) },
		"renamed":                  func(r *rig) { rotate(r, "app.log.1", 6, 20) },
		"renamed to anything":      func(r *rig) { rotate(r, "former", 6, 20) },
		"renamed as a backup":      func(r *rig) { rotate(r, "app.log.bak", 6, 20) },
		"rotated twice":            func(r *rig) { rotate(r, "app.log.2", 6, 12); rotate(r, "app.log.1", 13, 20) },
		"copied":                   func(r *rig) { r.copy("app.log", "app.log.1"); r.append("app.log", numbered(6, 20)) },
		"copied and truncated":     func(r *rig) { copyTruncate(r, "app.log.1", 6, 20) },
		"copytruncate, twice":      func(r *rig) { copyTruncate(r, "app.log.2", 6, 12); copyTruncate(r, "app.log.1", 13, 20) },
		"copytruncate, compressed": func(r *rig) { copyTruncate(r, "app.log.1", 6, 20); r.compress("app.log.1", func() {}) },
		"compressed":               func(r *rig) { rotate(r, "app.log.1", 6, 20); r.compress("app.log.1", func() {}) },
		"older one compressed":     func(r *rig) { r.compress("app.log.9", func() {}); rotate(r, "app.log.1", 6, 20) },
		"older one compressed, and copytruncate": func(r *rig) {
			r.compress("app.log.9", func() {})
			copyTruncate(r, "app.log.1", 6, 20)
		},
		"rotated twice, and the position file copied": func(r *rig) {
			rotate(r, "app.log.2", 6, 12)
			rotate(r, "app.log.1", 13, 20)
			later := r.tick().Add(time.Second)
			must(r.t, os.Chtimes(string(r.settings.FlumePositionFile), later, later))
		},
	} {
		for _, startAt := range []string{"beginning", startAtEnd} {
			t.Run(name+"/"+startAt, func(t *testing.T) {
				r := afterFlume(t)
				r.settings.StartAt = startAt
				meanwhile(r)
				r.start().expect(numbered(4, 20))
				r.restart()
				r.append("app.log", numbered(21, 21))
				r.after(time.Hour)
				r.expect(numbered(4, 21))
				for _, e := range r.out.Events() {
					if e.Headers["basename"] != "app.log" {
						t.Fatalf("%s is of %s", e.Body, e.Headers["file"])
					}
				}
			})
		}
	}
}

func TestOtherContentThanFlumesIsReadFromItsStart(t *testing.T) {
	for name, c := range map[string]struct {
		content, warning string
		replaced         bool
	}{
		"shorter":           {"short\n", "no longer fits", false},
		"no line end there": {strings.Repeat("longer than before\n", 5), "no longer fits", false},
		"another file":      {numbered(11, 20), "is gone or has another inode", true},
	} {
		t.Run(name, func(t *testing.T) {
			r := afterFlume(t)
			if c.replaced {
				r.remove("app.log")
				r.append("app.log", "")
				if disk.IdentityAt(r.path("app.log")).Born == 0 {
					t.Skip("the file system records no creation times")
				}
				r.stopFlumeAgainWith("[" + r.flumeEntry("app.log", len(numbered(1, 3))) + "]") // as if the inode was used again
			}
			r.overwrite("app.log", c.content)
			r.settings.StartAt = startAtEnd
			r.start().expect(c.content)
			if !strings.Contains(r.out.Log(), c.warning) {
				t.Errorf("the log: %s", r.out.Log())
			}
		})
	}
}

// stopFlumeAgainWith changes the position file's text, and keeps its time.
func (r *rig) stopFlumeAgainWith(text string) {
	const name = "../taildir_position.json"
	stoppedAt := r.modified(name)
	r.overwrite(name, text)
	r.touch(name, stoppedAt)
}

func TestFilesThatFlumeDoesNotListGoByStartAtUnlessTheyAreNewer(t *testing.T) {
	for startAt, want := range map[string]string{"beginning": "old\nnew\n", startAtEnd: "new\n"} {
		r := newRig(t, "*.log")
		r.append("app.log", "sent\n")
		r.append("old.log", "old\n")
		r.stopFlume("[" + r.flumeEntry("app.log", 5) + "," + r.flumeEntry("app.log", 5) + "]")
		r.append("new.log", "new\n")
		r.settings.StartAt = startAt
		r.start().expect(want)
	}
}

func TestFlumesPositionsAreBytesOfTheFile(t *testing.T) {
	for name, c := range map[string]struct{ charset, sent, rest string }{
		"GBK":               {"GBK", "\xcf\xb5\xcd\xb3\r\n", "\xb4\xed\xce\xf3\r\n"},
		"UTF-16LE, marked":  {"", "\xff\xfea\x00\n", "\x00\x19\x95\xef\x8b\n\x00"},
		"UTF-16BE":          {"UTF-16BE", "\x00a\x00\n", "\x95\x19\x8b\xef\x00\n"},
		"an idle last line": {"", "sent without a line end", "\r\n错误\n"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "app.log")
			r.settings.Charset = c.charset
			r.append("app.log", c.sent)
			r.stopFlume("\uFEFF[\r\n" + r.flumeEntry("app.log", len(c.sent)) + "\r\n]\r\n")
			r.append("app.log", c.rest)
			r.start().expect("错误\n")
		})
	}
}

func TestTakingOverGoesThroughLinksAndGarbledNames(t *testing.T) {
	r := newRig(t, "link/*.log")
	r.append("real/日志.log", "sent\none\n")
	r.append("real/b.log", "sent\ntwo\n")
	must(t, os.Symlink("real", r.path("link")))
	r.stopFlume("[" + strings.Replace(r.flumeEntry("link/日志.log", 5), "日志", "??", 1) + "," + r.flumeEntry("real/b.log", 5) + "]")
	r.start().expect("one\ntwo\n")
}

func TestTakingOverMoreFilesThanCanBeOpen(t *testing.T) {
	r := newRig(t, "*.log")
	var entries []string
	for i, name := range []string{"a.log", "b.log", "c.log", "d.log"} {
		r.append(name, "sent\n"+numbered(i, i))
		entries = append(entries, r.flumeEntry(name, 5))
	}
	r.stopFlume("[" + strings.Join(entries, ",") + "]")
	var err error
	r.source, err = r.settings.open(r.env, r.tick())
	must(t, err)
	r.maxOpen = 1
	if r.look(); len(r.opened) > 1 {
		t.Errorf("%d files are open", len(r.opened))
	}
	r.expect(numbered(0, 3))
}

func TestACrashBeforeTheFirstSaveTakesOverAgain(t *testing.T) {
	r := afterFlume(t).exactlyOnce()
	must(t, r.start().readNext())
	r.kill()
	r.rename("app.log", "app.log.1")
	r.append("app.log", numbered(6, 8))
	r.start().expect(numbered(4, 8))
	r.kill()
	r.stopFlume("torn, and of no more interest")
	r.start().expect(numbered(4, 8))
}

func TestAWrongPositionFileStopsTheFirstStart(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "it lists no file, though",
		`[{"inode":12,"pos":3`:                 "torn or not JSON, at byte 20",
		"\x00\x00\x00":                         "torn or not JSON",
		`{"inode":1,"pos":3,"file":"/a"}`:      "not a list",
		`null`:                                 "not a list",
		`[{"pos":3,"file":"/a"}]`:              `entry 1 has no whole number as its "inode"`,
		`[{"inode":1,"pos":-3,"file":"/a"}]`:   `entry 1 has no number of bytes as its "pos"`,
		`[{"inode":1,"pos":3,"file":"a.log"}]`: `entry 1 has no absolute path`,
	} {
		r := newRig(t, "app.log")
		r.append("app.log", "sent\n")
		r.stopFlume(text)
		if _, err := r.settings.open(r.env, r.tick()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestWithNoPositionsFilesAreReadAsFlumeWould(t *testing.T) {
	r := newRig(t, "app.log")
	r.stopFlume("")
	r.append("app.log", "new\n")
	r.start().expect("new\n")

	r = afterFlume(t)
	must(t, os.Remove(string(r.settings.FlumePositionFile)))
	var checker sourcetest.Checker
	r.settings.Check(&checker)
	r.start().expect(numbered(1, 5))
	if !strings.Contains(checker.String(), "warning flume_position_file") || !strings.Contains(r.out.Log(), "does not exist") {
		t.Errorf("the check: %s\nthe log: %s", checker.String(), r.out.Log())
	}
}
