// Package progress keeps a progress bar on a terminal's last line, below whatever else is printed.
package progress

import (
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/millrace/millrace/internal/bytesize"
)

// Bar shows bytes shipped. It is safe for concurrent use. Errors in drawing it are ignored.
type Bar struct {
	terminal io.Writer

	mu  sync.Mutex
	bar *progressbar.ProgressBar // nil until there is something to ship
}

// New returns a bar that draws on terminal once it is Set.
func New(terminal io.Writer) *Bar { return &Bar{terminal: terminal} }

// Set moves the bar.
func (b *Bar) Set(done, total int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if total <= 0 {
		return
	}
	// The library stops drawing for good at its maximum, and the total may still grow.
	if b.bar == nil || b.bar.IsFinished() && done < total {
		b.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(b.terminal), progressbar.OptionSetWidth(20), progressbar.OptionSetPredictTime(false))
	}
	if total != b.bar.GetMax64() {
		b.bar.ChangeMax64(total)
	}
	done = min(done, total)
	b.bar.Describe(fmt.Sprintf("shipped %s of %s", bytesize.Format(done), bytesize.Format(total)))
	_ = b.bar.Set64(done)
}

// Above returns a writer of whole lines to file that keeps them from running into the bar.
func (b *Bar) Above(file *os.File) io.Writer {
	if !term.IsTerminal(int(file.Fd())) {
		return file
	}
	return above{b, file}
}

type above struct {
	*Bar
	out io.Writer
}

func (a above) Write(lines []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.bar != nil {
		fmt.Fprint(a.terminal, "\r\x1b[K")
		defer fmt.Fprint(a.terminal, a.bar.String())
	}
	return a.out.Write(lines)
}

// Close leaves the bar as it stands, and ends its line.
func (b *Bar) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bar != nil {
		fmt.Fprintln(b.terminal)
	}
}
