//go:build linux && soak

package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"
)

const mebibyte = 1 << 20

// figure is one row of the table.
type figure struct {
	name string
	*series
	allowance
}

func (s *subject) figures() []figure {
	disk := figure{"disk, MiB", &s.disk, allowance{amount: 0.5, share: 0.05}}
	// The runtime may keep freed memory up to its soft limit (agent/internal/gcpace), so only growth beyond that is a leak.
	resident := figure{"RssAnon, MiB", &s.resident, allowance{amount: 20}}
	if s.broker {
		resident.amount = 128
	}
	if !s.survivor {
		return []figure{resident, disk}
	}
	heap, goroutines := allowance{amount: 1, share: 0.1}, allowance{amount: 2, share: 0.05}
	if s.broker {
		// It needs more while it is the controller, and Raft then keeps 256 KiB for each connection in its pool.
		heap.amount, goroutines.amount = 2.5, 10
	}
	return []figure{
		{"heap, MiB", &s.heap, heap},
		resident,
		{"goroutines", &s.goroutines, goroutines},
		{"descriptors", &s.descriptors, allowance{amount: 2, share: 0.08}},
		disk,
	}
}

// expectLevelling judges every figure, and prints the table of their levels.
func (w *watch) expectLevelling() {
	var text strings.Builder
	rows := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(rows, "\t\twarm-up\t")
	for part := 2; part <= parts; part++ {
		fmt.Fprintf(rows, "part %d\t", part)
	}
	fmt.Fprintln(rows, "growth\tallowed\t")
	for _, s := range w.subjects {
		for _, f := range s.figures() {
			levels, err := f.levels()
			if err != nil {
				w.t.Errorf("%s: %s: %v", s.name, f.name, err)
				continue
			}
			fmt.Fprintf(rows, "%s\t%s\t", s.name, f.name)
			for _, level := range levels {
				fmt.Fprintf(rows, "%.1f\t", level)
			}
			trend := f.judge(levels)
			fmt.Fprintf(rows, "%+.1f\t%.1f\t\n", trend.growth, trend.allowed)
			if !trend.levelsOff() {
				w.t.Errorf("%s: %s does not level off: %+v", s.name, f.name, trend)
			}
		}
	}
	must(w.t, rows.Flush())
	w.t.Logf("the lower quartile in each %s:\n%s", (w.length / parts).Round(time.Second), &text)
	if w.t.Failed() {
		w.keepProfiles()
	}
}

func (w *watch) keepProfiles() {
	dir, err := os.MkdirTemp("", "millrace-profiles-")
	must(w.t, err)
	for _, s := range w.subjects {
		for part, profiles := range s.profiles {
			for kind, profile := range profiles {
				name := fmt.Sprintf("%s-%s-%d.pprof", strings.ReplaceAll(s.name, " ", ""), kind, part+1)
				must(w.t, os.WriteFile(filepath.Join(dir, name), profile, 0o600))
			}
		}
	}
	w.t.Logf("each part's profiles are in %s; compare two with go tool pprof -diff_base", dir)
}

// expectRetention demands that every partition lost old records in every part after the warm-up.
func (w *watch) expectRetention() {
	for _, p := range linePartitions() {
		var starts [parts]float64
		for part := range parts {
			for _, s := range w.subjects {
				starts[part] = max(starts[part], s.starts[part][p])
			}
			if part > 0 && starts[part] <= starts[part-1] {
				w.t.Errorf("retention deleted nothing of %s-%d in part %d", p.topic, p.index, part+1)
			}
		}
		w.t.Logf("%s-%d began at the offsets %.0f", p.topic, p.index, starts)
	}
}
