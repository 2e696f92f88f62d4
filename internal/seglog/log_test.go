package seglog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/wal"
	"pgregory.net/rapid"
)

// fataler is what *testing.T, *testing.B and *rapid.T share.
type fataler interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a log whose entry i holds payload(i), and the damage that it has reported.
type fixture struct {
	*Log
	t      fataler
	damage []Damage
	direct bool
}

func open(t fataler, dir string, fileBytes int64) *fixture {
	t.Helper()
	return openWith(t, dir, fileBytes, false)
}

func eachAppender(t *testing.T, test func(t *testing.T, direct bool)) {
	t.Run("library", func(t *testing.T) { test(t, false) })
	t.Run("direct", func(t *testing.T) { test(t, true) })
}

// Append writes small entries as the fixture's test wants them written.
func (f *fixture) Append(parts ...[]byte) (Position, error) {
	if f.direct {
		f.appendMu.Lock()
		_ = f.openWriter(true) // Append meets the same error
		f.appendMu.Unlock()
	}
	return f.Log.Append(parts...)
}

func openWith(t fataler, dir string, fileBytes int64, direct bool) *fixture {
	t.Helper()
	f := &fixture{t: t, direct: direct}
	options := Options{FileBytes: fileBytes, OnDamage: func(d Damage) { f.damage = append(f.damage, d) }}
	var err error
	f.Log, err = Open(dir, options)
	must(t, err)
	return f
}

// payload is long enough, for some indexes, to need a two-byte prefix.
func payload(index uint64) []byte {
	return fmt.Appendf(nil, "entry %d %s", index, strings.Repeat("x", int(index%3)*50))
}

func (f *fixture) add(count int) (positions []Position) {
	f.t.Helper()
	for range count {
		_, _, last := f.Bounds()
		data := payload(last + 1)
		position, err := f.Append(data[:3], data[3:])
		must(f.t, err)
		positions = append(positions, position)
	}
	return positions
}

func (f *fixture) commit(count int) []Position {
	f.t.Helper()
	positions := f.add(count)
	_, err := f.Sync()
	must(f.t, err)
	return positions
}

func (f *fixture) expect(from Position, want ...uint64) {
	f.t.Helper()
	r := f.NewReader(from)
	defer r.Close()
	var got []uint64
	for {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(f.t, err)
		if !bytes.Equal(entry.Data, payload(entry.Index)) {
			f.t.Fatalf("entry %d holds %q", entry.Index, entry.Data)
		}
		got = append(got, entry.Index)
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("from %+v read %v, want %v; damage: %v", from, got, want, f.damage)
	}
}

func indexes(first, last uint64) (all []uint64) {
	for i := first; i <= last; i++ {
		all = append(all, i)
	}
	return all
}

func TestRandomUseMatchesAModel(t *testing.T) {
	base := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(base, "")
		must(t, err)
		fileBytes := rapid.Int64Range(1, 1000)
		f := open(t, dir, fileBytes.Draw(t, "file size"))
		defer func() { must(t, f.Close()) }()
		var positions []Position
		var dropped uint64
		t.Repeat(map[string]func(*rapid.T){
			"append":    func(t *rapid.T) { positions = append(positions, f.commit(rapid.IntRange(1, 4).Draw(t, "count"))...) },
			"go direct": func(*rapid.T) { f.direct = true },
			"seal":      func(t *rapid.T) { must(t, f.Seal()) },
			"drop": func(t *rapid.T) {
				before := rapid.Uint64Range(0, uint64(len(positions)+1)).Draw(t, "before")
				dropped = max(dropped, before)
				must(t, f.DropBefore(before))
			},
			"reopen": func(t *rapid.T) {
				must(t, f.Close())
				f = open(t, dir, fileBytes.Draw(t, "file size"))
			},
			"": func(t *rapid.T) {
				first, synced, last := f.Bounds()
				if first > max(dropped, 1) || synced != last || last != uint64(len(positions)) || len(f.damage) > 0 {
					t.Fatalf("bounds %d %d %d after %d entries; damage: %v", first, synced, last, len(positions), f.damage)
				}
				if last > 0 {
					from := rapid.SampledFrom(positions).Draw(t, "from")
					from.Offset += rapid.Int64Range(-1, 1).Draw(t, "error in the offset")
					f.expect(from, indexes(max(first, from.Index), last)...)
				}
			},
		})
	})
}

func TestTheLibraryReadsEveryFile(t *testing.T) {
	eachAppender(t, func(t *testing.T, direct bool) {
		dir := t.TempDir()
		f := openWith(t, dir, 400, direct)
		f.commit(20)
		must(t, f.Seal())
		must(t, f.DropBefore(8))
		f.commit(10)
		first, _, _ := f.Bounds()
		must(t, f.Close())

		library, err := wal.Open(dir, nil)
		must(t, err)
		defer library.Close()
		if got, _ := library.FirstIndex(); got != first || first == 1 {
			t.Fatalf("the library starts at %d, and we at %d", got, first)
		}
		for _, i := range indexes(first, 30) {
			data, err := library.Read(i)
			must(t, err)
			if !bytes.Equal(data[headerBytes:], payload(i)) {
				t.Errorf("entry %d holds %q", i, data)
			}
		}
	})
}

func TestBulkEntriesBypassTheLibraryInItsOwnFormat(t *testing.T) {
	dir := t.TempDir()
	sizes := []int{10, bulkBytes, libraryFileBytes, 10}
	for range 2 { // the second time, the library must not load the large file
		f := open(t, dir, 0)
		for i, size := range sizes {
			_, err := f.Append(make([]byte, size))
			if must(t, err); f.writer.direct != (i > 0) {
				t.Errorf("entry %d: direct is %t", i, f.writer.direct)
			}
		}
		must(t, f.Close())
	}
	library, err := wal.Open(dir, nil)
	must(t, err)
	defer library.Close()
	for i, size := range slices.Concat(sizes, sizes) {
		if data, err := library.Read(uint64(i + 1)); len(data) != headerBytes+size {
			t.Errorf("entry %d has %d bytes: %v", i+1, len(data), err)
		}
	}
}

func TestReadersSeeOnlyWhatIsSynced(t *testing.T) {
	f := open(t, t.TempDir(), 0)
	defer f.Close()
	f.commit(2)
	f.add(2)
	f.expect(Position{}, 1, 2)
	f.commit(0)
	f.expect(Position{}, 1, 2, 3, 4)
}

func TestWritersSyncersAndReadersOverlap(t *testing.T) {
	eachAppender(t, func(t *testing.T, direct bool) {
		const total = 300
		f := openWith(t, t.TempDir(), 2000, direct)
		defer f.Close()
		var writer sync.WaitGroup
		defer writer.Wait()
		writer.Go(func() {
			for _, i := range indexes(1, total) {
				if _, err := f.Append(payload(i)); err != nil {
					panic(err)
				}
			}
		})
		r := f.NewReader(Position{})
		defer r.Close()
		for next := uint64(1); next <= total; {
			entry, err := r.Next()
			if errors.Is(err, io.EOF) {
				f.commit(0)
				continue
			}
			must(t, err)
			if !bytes.Equal(entry.Data, payload(next)) {
				t.Fatalf("entry %d holds %q", next, entry.Data)
			}
			next++
			must(t, f.DropBefore(next))
		}
	})
}

func TestFailedWriteCostsOnlyThatEntry(t *testing.T) {
	eachAppender(t, func(t *testing.T, direct bool) {
		f := openWith(t, t.TempDir(), 0, direct)
		defer f.Close()
		f.add(2)
		appendBytes(t, f.path(1), []byte{200, 1, 'h', 'a', 'l', 'f'})
		must(t, f.writer.Close())
		if _, err := f.Append([]byte("refused")); err == nil {
			t.Fatal("the write did not fail")
		}
		f.commit(1)
		f.expect(Position{}, 1, 2, 3)
		if len(f.damage) > 0 {
			t.Errorf("damage: %v", f.damage)
		}
	})
}

func TestFailedFsyncIsNotForgottenUntilRollback(t *testing.T) {
	eachAppender(t, func(t *testing.T, direct bool) {
		dir := t.TempDir()
		f := openWith(t, dir, 0, direct)
		f.commit(2)
		_, err := f.Append([]byte("never safe"))
		must(t, err)
		must(t, f.writer.tail.Close())
		for range 2 {
			if synced, err := f.Sync(); err == nil || synced != 2 {
				t.Fatalf("Sync returned %d, %v", synced, err)
			}
		}
		if _, err := f.Append([]byte("refused")); err == nil {
			t.Fatal("Append went on after a failed fsync")
		}
		must(t, f.Rollback())
		f.commit(2)
		must(t, f.Close())
		f = open(t, dir, 0)
		defer f.Close()
		f.expect(Position{}, 1, 2, 3, 4)
	})
}

func TestALogThatFindsNoRoomInTheBudgetWritesDirectlyToTheSameFile(t *testing.T) {
	budget := NewBudget(1000)
	var logs [3]*Log
	for i := range logs {
		l, err := Open(t.TempDir(), Options{Budget: budget})
		must(t, err)
		defer l.Close()
		logs[i] = l
	}
	for i, step := range []struct {
		log, size int
		direct    bool
	}{{0, 100, false}, {1, 700, false}, {2, 300, true}, {1, 200, true}, {0, 700, false}, {1, 1, true}} {
		l := logs[step.log]
		_, err := l.Append(make([]byte, step.size))
		must(t, err)
		if l.writer.direct != step.direct || len(l.files) != 1 {
			t.Errorf("step %d: direct is %v, with %d files", i, l.writer.direct, len(l.files))
		}
	}
	must(t, logs[0].Close())
	if free := budget.freeBytes.Load(); free != 1000 {
		t.Errorf("%d bytes are free, though no log has the library open", free)
	}
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	f := open(t, dir, 0)
	f.commit(1)
	must(t, f.Close())
	appendBytes(t, f.path(1), []byte("looks torn to us"))
	before := readFile(t, f.path(1))
	must(t, os.Rename(f.formatPath(), filepath.Join(dir, "format-2-whatever")))
	if _, err := Open(dir, Options{}); !errors.Is(err, ErrNewerFormat) {
		t.Fatalf("Open returned %v", err)
	}
	must(t, os.Remove(filepath.Join(dir, "format-2-whatever")))
	if _, err := Open(dir, Options{}); err == nil || !strings.Contains(err.Error(), "no format-* file") {
		t.Fatalf("without a format file, Open returned %v", err)
	}
	if !bytes.Equal(before, readFile(t, f.path(1))) {
		t.Error("the file changed")
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{1 << 10, bulkBytes - 1, bulkBytes, 256 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			f := open(b, b.TempDir(), 0)
			defer f.Close()
			data := make([]byte, size)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				position, err := f.Append(data)
				must(b, errors.Join(err, f.DropBefore(position.Index)))
			}
		})
	}
}
