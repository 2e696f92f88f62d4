package deadletter

import (
	"bytes"
	"os"
	"slices"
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
	return Letter{Origin: Origin{"sink", "out"}, Reason: "too\nlarge", Time: time.Now(), Events: b}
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

func heldBodies(t *testing.T, store Store) (bodies []string) {
	t.Helper()
	files, err := store.Held()
	must(t, err)
	for _, file := range files {
		letter, err := file.Read()
		must(t, err)
		for i := range letter.Events.Len() {
			bodies = append(bodies, string(letter.Events.Body(i)))
		}
	}
	slices.Sort(bodies)
	return bodies
}

func TestEventsThatComeAgainInOtherBatchesAreStoredOnce(t *testing.T) {
	run := func(bodies string) Letter {
		letter := letterOf("s", int64(bodies[0]), bodies[:1])
		for _, body := range []byte(bodies[1:]) {
			letter.Events.Append([]byte{body}, time.Now(), event.Range{Begin: int64(body), End: int64(body) + 1})
		}
		return letter
	}
	before, _ := fill(t, 1<<20, run("abd"), run("de"))
	restarted, err := before.store.NewWriter(1 << 20)
	must(t, err)
	for _, letter := range []Letter{run("a"), run("bcdef"), run("ef"), letterOf("s", 'a', "other")} {
		_, err := restarted.Add(letter)
		must(t, err)
	}
	if got := heldBodies(t, before.store); strings.Join(got, " ") != "a b c d e f other" {
		t.Errorf("the store holds %q", got)
	}
}

// A replay that fails again stores its events while their letter is still queued, and then removes that.
func TestAQueuedLetterDoesNotStandForItsEvents(t *testing.T) {
	both := letterOf("s", 1, "x")
	both.Events.Append([]byte("y"), time.Now(), event.Range{Begin: 2, End: 3})
	w, files := fill(t, 1<<20, both)
	must(t, files[0].Queue())
	_, err := w.Add(letterOf("s", 1, "x"))
	must(t, err)
	if got := heldBodies(t, w.store); !slices.Equal(got, []string{"x"}) {
		t.Errorf("the store holds %q", got)
	}
}

func TestAKeyedLetterReplacesTheOneOfItsKey(t *testing.T) {
	keyed := func(key, body string) Letter {
		letter := letterOf("", 0, body)
		letter.Key = key
		return letter
	}
	w, _ := fill(t, 1<<20, keyed("1", "first"), keyed("2", "second"), keyed("1", "again"))
	if got := heldBodies(t, w.store); !slices.Equal(got, []string{"again", "second"}) {
		t.Errorf("the store holds %q", got)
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
