//go:build interop

package logtools

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
)

// numberedLine is 64 bytes with its LF. Such a line never spans two pages, so that logrotate can't
// copy half of one.
func numberedLine(number int) string {
	return fmt.Sprintf("%-63s", fmt.Sprintf("INFO request %d served", number))
}

// A writer logs a numbered line every millisecond, as an application would.
type writer struct {
	t    *testing.T
	path string
	flag int
	stop func() // may be called again

	mu    sync.Mutex
	file  *os.File
	lines int
}

// startWriter opens the file with the given flag: os.O_APPEND or 0.
func startWriter(t *testing.T, path string, flag int) *writer {
	w := &writer{t: t, path: path, flag: flag}
	w.reopen()
	quit := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() { w.run(quit) })
	w.stop = sync.OnceFunc(func() {
		close(quit)
		running.Wait()
		must(t, w.file.Close())
	})
	t.Cleanup(w.stop)
	return w
}

func (w *writer) run(quit <-chan struct{}) {
	ticker := time.NewTicker(time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-quit:
			return
		case <-ticker.C:
			w.writeLine()
		}
	}
}

func (w *writer) writeLine() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, err := w.file.WriteString(numberedLine(w.lines) + "\n"); err != nil {
		w.t.Error(err)
	}
	w.lines++
}

// reopen is what a daemon does on SIGHUP.
func (w *writer) reopen() {
	w.mu.Lock()
	defer w.mu.Unlock()
	file, err := os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE|w.flag, 0o600)
	must(w.t, err)
	if w.file != nil {
		must(w.t, w.file.Close())
	}
	w.file = file
}

func (w *writer) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lines
}

func (w *writer) awaitMore(lines int) {
	goal := w.count() + lines
	agenttest.WaitFor(w.t, "the writer", func() bool { return w.count() >= goal })
}

// linesIn leaves out the hole that a writer without O_APPEND makes after a truncation.
func linesIn(content []byte) []string {
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' || r == 0 })
}
