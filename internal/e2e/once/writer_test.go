//go:build linux

package once

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/e2e/faultrig"
)

// holdTimeout is the agent's wait for the rest of an event or a line. The writers pause for about as long, so that
// it sometimes passes.
const holdTimeout = 50 * time.Millisecond

// writer is one application. All that it logs is words such as "<app 12>", numbered from 0.
type writer struct {
	name   string
	dir    string
	random *rand.Rand
	step   func(*writer) error

	words, rotations int
}

func (w *writer) run(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := w.step(w); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		faultrig.Dawdle(w.random, 40*time.Millisecond)
	}
	return nil
}

func (w *writer) word() string {
	w.words++
	return fmt.Sprintf("<%s %d>", w.name, w.words-1)
}

// events returns lines, some of which begin stack traces.
func (w *writer) events(most int) string {
	var text strings.Builder
	for range 1 + w.random.IntN(most) {
		text.WriteString(w.word() + strings.Repeat(".", w.random.IntN(150)) + "\n")
		for frames := w.random.IntN(50) - 40; frames > 0; frames-- {
			text.WriteString("\tat " + w.word() + strings.Repeat(".", 150) + "\n")
		}
	}
	return text.String()
}

func (w *writer) path() string { return filepath.Join(w.dir, w.name+".log") }

// logSlowly now and then stops inside an event, or inside a line.
func (w *writer) logSlowly(path string) error {
	if w.random.IntN(4) > 0 {
		return faultrig.Append(path, w.events(20))
	}
	err := faultrig.Append(path, w.events(20)+w.word()+[]string{"", "\n"}[w.random.IntN(2)])
	faultrig.Dawdle(w.random, 4*holdTimeout)
	return errors.Join(err, faultrig.Append(path, "\tat "+w.word()+"\n"))
}

func logText(w *writer) error { return errors.Join(w.logSlowly(w.path()), w.perhapsRotate()) }

// logContainer interleaves the lines of two streams, some of which come in parts.
func logContainer(w *writer) error {
	var text strings.Builder
	for range 1 + w.random.IntN(20) {
		fmt.Fprintln(&text, time.Now().UTC().Format(time.RFC3339Nano), []string{"stdout", "stderr"}[w.random.IntN(2)],
			[]string{"F", "F", "P"}[w.random.IntN(3)], []string{"", "", "\tat "}[w.random.IntN(3)]+w.word())
	}
	return errors.Join(faultrig.Append(w.path(), text.String()), w.perhapsRotate())
}

// spool moves a whole file in, or writes one in place.
func spool(w *writer) error {
	w.rotations++
	path, hidden := filepath.Join(w.dir, fmt.Sprint(w.rotations, ".log")), filepath.Join(w.dir, ".new")
	defer faultrig.Dawdle(w.random, 300*time.Millisecond)
	switch w.random.IntN(3) {
	case 0:
		return errors.Join(os.WriteFile(hidden, faultrig.Packed([]byte(w.events(200))), 0o600), os.Rename(hidden, path+".gz"))
	case 1:
		return errors.Join(os.WriteFile(hidden, []byte(w.events(200)+w.word()), 0o600), os.Rename(hidden, path))
	}
	f, err := os.Create(path) // held open, so that it is not finished in a pause
	if err != nil {
		return err
	}
	return errors.Join(w.logSlowly(path), w.logSlowly(path), w.logSlowly(path), f.Close())
}

func (w *writer) perhapsRotate() error {
	if w.random.IntN(30) > 0 {
		return nil
	}
	w.rotations++
	return faultrig.Rotate(w.random, w.path(), w.rotations)
}
