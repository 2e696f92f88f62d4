package tail

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
	Cleanup(func())
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig steps a source by hand, on its own clock, over real files. Not reading is a stalled sink.
type rig struct {
	*source
	t        failer
	dir      string
	clock    time.Time
	settings *settings
	env      component.Env
	out      *sourcetest.Pipeline
	ledger   *sourcetest.Ledger // set for exactly once
}

func newRig(t failer, glob string) *rig {
	root, err := os.MkdirTemp("", "tail")
	must(t, err)
	r := &rig{t: t, dir: filepath.Join(root, "logs"), clock: time.Now(), settings: defaults(), out: new(sourcetest.Pipeline)}
	t.Cleanup(func() {
		r.kill()
		must(t, os.RemoveAll(root))
	})
	must(t, os.Mkdir(r.dir, 0o700))
	r.settings.Paths = []component.Path{component.Path(r.path(glob))}
	r.env = r.out.Env()
	r.env.StateDir = filepath.Join(root, "data", "sources", "tail", "test")
	return r
}

// startWithLines starts a source, and then writes so many numbered lines to app.log.
func startWithLines(t failer, glob string, lines int) *rig {
	r := newRig(t, glob).start()
	r.append("app.log", numbered(1, lines))
	return r
}

func (r *rig) start() *rig {
	var err error
	r.source, err = r.settings.open(r.env, r.tick())
	must(r.t, err)
	r.look()
	return r
}

func (r *rig) stop() {
	for _, o := range r.outbox {
		o.batch.Release()
	}
	must(r.t, r.Close())
	r.source = nil
}

func (r *rig) kill() {
	if r.source != nil {
		for f := range r.opened {
			r.close(f)
		}
	}
	r.source = nil
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

func (r *rig) tick() time.Time {
	r.clock = r.clock.Add(time.Millisecond)
	return r.clock
}

func (r *rig) look() {
	r.now = r.tick()
	r.scan()
}

func (r *rig) step() {
	r.now = r.tick()
	must(r.t, r.releaseHeld())
	if len(r.ready) > 0 {
		must(r.t, r.readNext())
	}
	if len(r.awaiting) > 0 {
		must(r.t, r.save())
	}
	for _, o := range r.outbox {
		must(r.t, r.emit(r.ctx, r.out, o))
	}
	r.outbox = nil
	r.takeCommits()
}

// watchOnly scans until there is nothing more to find out.
func (r *rig) watchOnly() {
	r.look()
	for n := 0; r.rescan; n++ {
		if r.look(); n > 100 {
			r.t.Fatal("the scans never end")
		}
	}
}

func (r *rig) catchUp() {
	for n := 0; n == 0 || r.rescan; n++ {
		r.watchOnly()
		for r.step(); len(r.ready) > 0; {
			r.step()
		}
		if n > 100 {
			r.t.Fatal("it never catches up")
		}
	}
}

// after catches up, lets time pass, and catches up again.
func (r *rig) after(d time.Duration) {
	r.catchUp()
	r.clock = r.clock.Add(d)
	r.catchUp()
}

func (r *rig) bodies() []string {
	if r.ledger != nil {
		return sourcetest.Bodies(r.ledger.Events)
	}
	return sourcetest.Bodies(r.out.Events())
}

func (r *rig) expect(texts ...string) {
	r.t.Helper()
	r.catchUp()
	if got, want := strings.Join(append(r.bodies(), ""), "\n"), strings.Join(texts, ""); got != want {
		r.t.Fatalf("got %s\nwant %s\nlog: %s", outline(got), outline(want), r.out.Log())
	}
}

func outline(text string) string {
	lines := strings.Split(text, "\n")
	if len(lines) > 30 {
		lines = slices.Concat(lines[:10], []string{fmt.Sprintf("… %d in all …", len(lines)-1)}, lines[len(lines)-15:])
	}
	return strings.Join(lines, " | ")
}

func (r *rig) counter(name string) int64 { return r.env.Status.Counters()[name] }

func numbered(first, last int) string {
	var text strings.Builder
	for i := first; i <= last; i++ {
		fmt.Fprintf(&text, "line %05d\n", i)
	}
	return text.String()
}

// The rest change files. Each write gets its own time, which the kernel's coarse clock would not give.

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) touch(name string, at time.Time) { must(r.t, os.Chtimes(r.path(name), at, at)) }

func (r *rig) writeAt(name string, flags int, offset int64, text string) {
	must(r.t, os.MkdirAll(filepath.Dir(r.path(name)), 0o700))
	f, err := os.OpenFile(r.path(name), os.O_WRONLY|os.O_CREATE|flags, 0o600)
	must(r.t, err)
	_, err = f.Seek(offset, 0)
	must(r.t, err)
	_, err = f.WriteString(text)
	must(r.t, err)
	must(r.t, f.Close())
	r.touch(name, r.tick())
}

func (r *rig) append(name, text string)    { r.writeAt(name, os.O_APPEND, 0, text) }
func (r *rig) overwrite(name, text string) { r.writeAt(name, os.O_TRUNC, 0, text) }
func (r *rig) rename(from, to string)      { must(r.t, os.Rename(r.path(from), r.path(to))) }
func (r *rig) remove(name string)          { must(r.t, os.Remove(r.path(name))) }

func (r *rig) content(name string) string {
	data, err := os.ReadFile(r.path(name))
	must(r.t, err)
	return string(data)
}

func (r *rig) modified(name string) time.Time {
	info, err := os.Stat(r.path(name))
	must(r.t, err)
	return info.ModTime()
}

func (r *rig) copy(from, to string) { r.overwrite(to, r.content(from)) }

func (r *rig) packed(name string) string {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = w.Write([]byte(r.content(name)))
	must(r.t, w.Close())
	return packed.String()
}

// compress does as gzip does. meanwhile is called when half the archive is written.
func (r *rig) compress(name string, meanwhile func()) {
	packed := r.packed(name)
	r.overwrite(name+".gz", packed[:len(packed)/2])
	meanwhile()
	r.append(name+".gz", packed[len(packed)/2:])
	r.touch(name+".gz", r.modified(name))
	r.remove(name)
}

// moveToAnotherDisk gives the folder and every file in it a new inode.
func (r *rig) moveToAnotherDisk() {
	entries, err := os.ReadDir(r.dir)
	must(r.t, err)
	must(r.t, os.Rename(r.dir, r.dir+".old"))
	must(r.t, os.Mkdir(r.dir, 0o700))
	for _, entry := range entries {
		old := filepath.Join("..", "logs.old", entry.Name())
		r.copy(old, entry.Name())
		r.touch(entry.Name(), r.modified(old))
	}
	must(r.t, os.RemoveAll(r.dir+".old"))
}
