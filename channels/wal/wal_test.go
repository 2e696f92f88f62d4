package wal_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/millrace/millrace/channels/wal"
	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/seglog"
	"github.com/millrace/millrace/internal/walstate"
	"github.com/millrace/millrace/pipelines/component"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is one channel's state, opened and closed again and again.
type site struct {
	t    *testing.T
	env  component.Env
	body string
	ends int
}

func newSite(t *testing.T, body string) *site {
	return &site{t: t, env: componenttest.Env(t), body: body}
}

func (s *site) open() (component.Channel, error) {
	return componenttest.Channel(s.t, wal.Type(), s.body).Open(s.env)
}

func (s *site) with(use func(component.Channel)) {
	s.t.Helper()
	c, err := s.open()
	must(s.t, err)
	defer func() { must(s.t, c.Close()) }()
	use(c)
}

// put stores each line as a batch.
func (s *site) put(lines ...string) {
	s.t.Helper()
	safe := 0
	s.with(func(c component.Channel) {
		for _, line := range lines {
			must(s.t, c.Put(componenttest.Context(s.t), componenttest.Batch(line), func() { safe++ }))
		}
	})
	if safe != len(lines) {
		s.t.Fatalf("Close left %d of %d batches safe", safe, len(lines))
	}
}

// expect takes and acknowledges exactly these lines, and a numbered one that it puts to mark their end.
func (s *site) expect(want ...string) {
	s.t.Helper()
	s.ends++
	end := fmt.Sprint("end ", s.ends)
	s.with(func(c component.Channel) {
		ctx := componenttest.Context(s.t)
		must(s.t, c.Put(ctx, componenttest.Batch(end), func() {}))
		var got []string
		for !slices.Contains(got, end) {
			d, err := c.Take(ctx)
			must(s.t, err)
			got = append(got, string(d.Batch().Body(0)))
			d.Ack()
		}
		must(s.t, c.Drain(ctx))
		if !slices.Equal(got[:len(got)-1], want) {
			s.t.Errorf("got %.12q, want %.12q", got, want)
		}
	})
}

func (s *site) path(name string) string { return filepath.Join(s.env.StateDir, "log", name) }

func (s *site) files() []string {
	files, err := filepath.Glob(s.path("000*"))
	must(s.t, err)
	return files
}

func (s *site) edit(path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	must(s.t, err)
	must(s.t, os.WriteFile(path, change(data), 0o600))
}

func TestRestartResumesAtTheFirstUnacknowledgedBatch(t *testing.T) {
	s := newSite(t, "")
	s.put("1", "2", "3", "4")
	s.with(func(c component.Channel) {
		for _, ack := range []bool{true, false, true} {
			d, err := c.Take(componenttest.Context(t))
			must(t, err)
			if ack {
				d.Ack()
			}
		}
	})
	s.expect("2", "3", "4")
	s.expect()
}

func TestDeliveredFilesAreDeletedAndAStaleCursorResumesAfterThem(t *testing.T) {
	s := newSite(t, `max_size = "128KiB"`)
	big := strings.Repeat("x", 20<<10)
	s.put(big, big, big)
	stale, err := os.ReadFile(s.path("cursor"))
	must(t, err)
	s.expect(big, big, big)
	if files := s.files(); len(files) != 1 {
		t.Fatalf("left %v", files)
	}
	s.put("new")
	must(t, os.WriteFile(s.path("cursor"), stale, 0o600))
	s.expect("end 1", "new")
}

func TestDamagedCursorRepeatsAndLosesNothing(t *testing.T) {
	for name, change := range map[string]func([]byte) []byte{
		"emptied": func([]byte) []byte { return nil },
		"flipped": func(data []byte) []byte { data[1] ^= 4; return data },
		"version": func(data []byte) []byte { data[0] ^= 4; return data },
		"grown":   func(data []byte) []byte { return append(data, 0, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "")
			s.expect()
			s.put("new")
			s.edit(s.path("cursor"), change)
			s.expect("end 1", "new")
			s.expect()
		})
	}
}

func TestCursorBeyondTheLogSkipsNothingNew(t *testing.T) {
	s := newSite(t, "")
	s.put()
	cursor, err := walstate.OpenCursor(s.path(""), 1000)
	must(t, err)
	must(t, cursor.Close())
	s.put("new")
	s.expect("new")
}

func TestFlippedByteCostsOneBatchAndIsCounted(t *testing.T) {
	for _, lost := range []string{"first", "middle", "last"} {
		t.Run(lost, func(t *testing.T) {
			s := newSite(t, "")
			lines := []string{"first", "middle", "last"}
			s.put(lines...)
			s.edit(s.files()[0], func(data []byte) []byte {
				data[strings.Index(string(data), lost)] ^= 1
				return data
			})
			s.expect(slices.DeleteFunc(lines, func(line string) bool { return line == lost })...)
			if counters := s.env.Status.Counters(); counters["lost_batches"] != 1 || counters["damaged_bytes"] == 0 {
				t.Errorf("counted %v", counters)
			}
		})
	}
}

func TestBatchFromANewerReleaseStopsTheChannelAndStays(t *testing.T) {
	s := newSite(t, "")
	log, err := seglog.Open(s.path(""), seglog.Options{})
	must(t, err)
	_, err = log.Append([]byte{99})
	must(t, err)
	must(t, log.Close())
	s.with(func(c component.Channel) {
		for range 2 {
			if _, err := c.Take(componenttest.Context(t)); err == nil || !strings.Contains(err.Error(), "newer release") {
				t.Errorf("Take returned %v", err)
			}
		}
	})
	if left, err := walstate.Undelivered(s.env.StateDir); left != 1 {
		t.Errorf("%d batches left, %v", left, err)
	}
}

func TestChangingDirNeverStrandsEvents(t *testing.T) {
	s := newSite(t, "")
	refused := func(why string) {
		t.Helper()
		if _, err := s.open(); err == nil || !strings.Contains(err.Error(), why) {
			t.Fatalf("Open returned %v, want %q", err, why)
		}
	}
	disk := t.TempDir()
	first, second := filepath.Join(disk, "first"), filepath.Join(disk, "second")
	s.put("1")
	s.body = fmt.Sprintf("dir = %q", first)
	refused("1 undelivered batches")
	must(t, os.Rename(s.path(""), first))
	s.put("2")

	s.body = ""
	refused("2 undelivered batches")
	must(t, os.Rename(first, second))
	s.body = fmt.Sprintf("dir = %q", first)
	refused("and is gone")
	must(t, os.Mkdir(first, 0o700)) // as a mount point is left
	refused("and is gone")

	s.body = fmt.Sprintf("dir = %q", second)
	s.expect("1", "2")
	s.body = ""
	s.expect()
}

func TestTwoChannelsCannotShareAFolder(t *testing.T) {
	body := fmt.Sprintf("dir = %q", t.TempDir())
	newSite(t, body).with(func(component.Channel) {
		if _, err := newSite(t, body).open(); err == nil || !strings.Contains(err.Error(), "another agent") {
			t.Errorf("Open returned %v", err)
		}
	})
}
