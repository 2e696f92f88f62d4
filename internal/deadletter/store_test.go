package deadletter

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/pipelines/event"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func letterOf(stream string, offset int64, body string) Letter {
	b := event.New(stream)
	b.Append([]byte(body), time.Now(), event.Range{Begin: offset, End: offset + 1}, event.Header{Name: "file", Value: "a.log"})
	return Letter{Origin{"sink", "out"}, "too\nlarge", time.Now(), b}
}

func fill(t *testing.T, maxBytes int64, letters ...Letter) (*Writer, []File) {
	t.Helper()
	w, err := In(t.TempDir()).NewWriter(maxBytes)
	must(t, err)
	for _, letter := range letters {
		_, err := w.Add(letter)
		must(t, err)
	}
	files, err := w.store.Held()
	must(t, err)
	return w, files
}

func TestLetterKeepsRawBytesPlaceAndReason(t *testing.T) {
	_, files := fill(t, 1<<20, letterOf("s", 42, "\xff\n\x00"))
	letter, err := files[0].Read()
	must(t, err)
	file, _ := letter.Events.Header(0, "file")
	offset, _ := letter.Events.Header(0, "offset")
	if string(letter.Events.Body(0)) != "\xff\n\x00" || file != "a.log" || offset != "42" ||
		letter.Reason != "too\nlarge" || letter.Origin.String() != "sink.out" {
		t.Errorf("got %+v with %q from %s at %s", letter, letter.Events.Body(0), file, offset)
	}
}

func TestOnlyTheSamePlaceInAStreamIsStoredOnce(t *testing.T) {
	_, files := fill(t, 1<<20,
		letterOf("s", 1, "x"), letterOf("s", 1, "x"), letterOf("s", 2, "x"), letterOf("t", 1, "x"),
		letterOf("", 0, "x"), letterOf("", 0, "x"))
	if len(files) != 5 {
		t.Errorf("stored %d letters", len(files))
	}
}

func TestFullStoreRefusesUntilAnOperatorMakesRoom(t *testing.T) {
	for name, makeRoom := range map[string]func(File) error{"purge": File.Remove, "replay": File.Queue} {
		t.Run(name, func(t *testing.T) {
			w, files := fill(t, 2*blockBytes, letterOf("s", 1, "x"), letterOf("s", 2, "x"), letterOf("s", 2, "x"))
			if _, err := w.Add(letterOf("s", 3, "x")); err == nil || !strings.Contains(err.Error(), "is full") {
				t.Fatalf("Add returned %v", err)
			}
			must(t, makeRoom(files[0]))
			_, err := w.Add(letterOf("s", 3, "x"))
			must(t, err)
		})
	}
}

func TestEmptyStoreTakesALetterOverItsLimit(t *testing.T) {
	if _, files := fill(t, blockBytes, letterOf("s", 1, strings.Repeat("x", 1<<20))); len(files) != 1 {
		t.Errorf("stored %d letters", len(files))
	}
}

func TestDamagedAndNewerLettersAreNamed(t *testing.T) {
	_, files := fill(t, 1<<20, letterOf("s", 1, "body"))
	whole, err := os.ReadFile(files[0].path)
	must(t, err)
	for content, want := range map[string]string{
		"":                           "damaged",
		string(whole[:len(whole)-1]): "damaged",
		string(bytes.Replace(whole, []byte("body"), []byte("bodx"), 1)):               "damaged",
		string(bytes.Replace(whole, []byte(`"version":1`), []byte(`"version":2`), 1)): "newer release",
	} {
		must(t, os.WriteFile(files[0].path, []byte(content), 0o600))
		if _, err := files[0].Read(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}
