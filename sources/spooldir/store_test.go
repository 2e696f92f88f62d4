package spooldir

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/sources/internal/cursor"
	"github.com/millrace/millrace/sources/internal/lines"
)

func TestADamagedCursorIsSetAsideAndShippingGoesOn(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func([]byte) []byte{
		"emptied":   func([]byte) []byte { return nil },
		"zeroed":    func(data []byte) []byte { return make([]byte, len(data)) },
		"cut short": func(data []byte) []byte { return data[:bytes.IndexByte(data, '\n')+1] },
		"altered":   func(data []byte) []byte { return bytes.Replace(data, []byte(`"offset":2`), []byte(`"offset":3`), 1) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSpool(t)
			s.WhenDone = keepWhenDone
			s.put("a.log", "a\n")
			s.once()
			data, err := os.ReadFile(s.cursorPath())
			s.must(err)
			s.must(os.WriteFile(s.cursorPath(), damage(data), 0o600))
			s.put("good.log", "good\n")
			r := s.once()
			r.want("a", "good")
			r.wantLog("the cursor is damaged and was set aside", 1)
			if aside, _ := filepath.Glob(s.cursorPath() + ".damaged-*"); len(aside) != 1 {
				t.Errorf("set aside: %q", aside)
			}
			s.once().want()
		})
	}
}

func TestANewerCursorIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	const newer = "millrace spooldir cursor 3 and whatever else\n"
	s := newSpool(t)
	s.must(os.MkdirAll(s.stateDir(), 0o700))
	s.must(os.WriteFile(s.cursorPath(), []byte(newer), 0o600))
	if _, err := s.open(true); err == nil || !strings.Contains(err.Error(), "newer release: version 3") {
		t.Errorf("got %v", err)
	}
	if data, _ := os.ReadFile(s.cursorPath()); string(data) != newer {
		t.Errorf("the cursor now holds %q", data)
	}
}

func TestAFailedSaveKeepsTheLastCursorAndStopsNoShipping(t *testing.T) {
	dropRoot(t)
	s := newSpool(t)
	s.WhenDone = keepWhenDone
	s.put("a.log", "a\n")
	s.once()
	s.must(os.Chmod(s.stateDir(), 0o500))
	r := s.start()
	r.waitForTrouble(cursor.Saving)
	s.put("b.log", "b\n")
	r.waitForBody("b")
	r.kill()

	again := s.start()
	again.waitForBody("b")
	s.must(os.Chmod(s.stateDir(), 0o700))
	again.waitForNoTrouble()
	again.stop()
	again.want("b")
	s.once().want()
}

func TestWhatAKilledSaveLeftIsRemoved(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.WhenDone = keepWhenDone
	s.put("a.log", "a\n")
	s.once()
	s.must(os.WriteFile(filepath.Join(s.stateDir(), ".cursor123"), []byte("millrace sp"), 0o600))
	s.once().want()
	if entries, _ := os.ReadDir(s.stateDir()); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestCloseWithoutRunWritesNothing(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.must(s.prepare(false).source.Close())
	if entries, _ := os.ReadDir(s.data); len(entries) != 0 {
		t.Errorf("the data directory holds %v", entries)
	}
}

func TestAPositionIsReadAndWrittenAsInVersion1(t *testing.T) {
	t.Parallel()
	const stored = `"offset":9,"crc32c":7,"in_line":true,"shift":1,"byte_order_mark":"UTF-16LE","ended":true,"join":"j","disk_bytes":5}`
	var saved record
	if err := json.Unmarshal([]byte(`{"path":"a.log","stream":"s",`+stored), &saved); err != nil {
		t.Fatal(err)
	}
	f := fileFrom(saved)

	want := lines.Position{Offset: 9, Sum: 7, InLine: true, Shift: 1, Mark: "UTF-16LE", Ended: true, Join: "j"}
	if got := f.current().committed; got != want {
		t.Errorf("read %+v, want %+v", got, want)
	}
	s := &source{files: map[string]*file{f.path: f}}
	if written, err := json.Marshal(s.records(false)[0]); err != nil || !strings.HasSuffix(string(written), stored) {
		t.Errorf("wrote %s (%v), want it to end in %s", written, err, stored)
	}
}
