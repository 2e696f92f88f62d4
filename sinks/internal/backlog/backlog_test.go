package backlog_test

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sinks/internal/backlog"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func add(dir backlog.Dir, serial uint64, tag, body string) backlog.File {
	b := event.New("")
	defer b.Release()
	b.Append([]byte(body), time.Unix(1, 0), event.Range{}, event.Header{Name: "app", Value: "db"})
	return must(dir.Add("logs.db", serial, tag, b))
}

func bodies(dir backlog.Dir) string {
	var all []string
	for _, f := range must(dir.List()) {
		all = append(all, string(must(f.Read()).Body(0)))
	}
	return strings.Join(all, " ")
}

func TestATransactionsChangesStandOrFallTogether(t *testing.T) {
	for committed, want := range map[string]string{"T": "old added", "S": "sent old", "": "sent old", "unknown": "sent old added"} {
		dir := backlog.Dir(t.TempDir())
		add(dir, 10, "T", "added")
		add(dir, 9, "", "old")
		must(backlog.MarkSent([]backlog.File{add(dir, 1, "", "sent")}, "T"))
		if committed == "unknown" {
			must(backlog.KeepAll(must(dir.List())))
		}
		must(backlog.Resolve(must(dir.List()), committed))
		must(backlog.Resolve(must(dir.List()), "a later one"))
		if got := bodies(dir); got != want {
			t.Errorf("with %q committed: %q, want %q", committed, got, want)
		}
	}
}

func TestDamagedFileIsSetAsideAndANewerOneLeftAlone(t *testing.T) {
	dir := backlog.Dir(t.TempDir())
	newer := binary.LittleEndian.AppendUint32([]byte{2}, crc32.Checksum([]byte{2}, crc32.MakeTable(crc32.Castagnoli)))
	whole := must(os.ReadFile(add(backlog.Dir(t.TempDir()), 1, "", "body").Path()))
	for i, content := range [][]byte{newer, nil, make([]byte, 4), whole[:len(whole)-1], append([]byte{0}, whole[1:]...)} {
		f := add(dir, 1, "", "body")
		must(0, os.WriteFile(f.Path(), content, 0o600))
		if _, err := f.Read(); err == nil || errors.Is(err, backlog.ErrDamaged) != (i > 0) {
			t.Errorf("%q gave %v", content, err)
		}
	}
	if files := must(dir.List()); len(files) != 1 {
		t.Errorf("%d files are listed", len(files))
	}
}

func TestVersion1IsRead(t *testing.T) {
	dir := backlog.Dir(t.TempDir())
	must(0, os.CopyFS(string(dir), os.DirFS("testdata/v1")))
	files := must(backlog.Resolve(must(dir.List()), "T"))
	if app, _ := must(files[0].Read()).Header(0, "app"); bodies(dir) != "old added" || files[0].Topic != "logs.db" || app != "db" {
		t.Errorf("%q of %s, with the header %q", bodies(dir), files[0].Topic, app)
	}
}
