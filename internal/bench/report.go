package main

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

// A report prints Markdown as the figures come, and counts the targets missed.
type report struct {
	out    io.Writer
	misses int
	panels []*panel
}

// A target is a measured figure, and whether it lies within its bound.
type target struct {
	what, bound string
	measured    float64
	met         bool
}

func atMost(what string, measured, limit float64) target {
	return target{what, fmt.Sprint("at most ", limit), measured, measured <= limit}
}

func below(what string, measured, limit float64) target {
	return target{what, fmt.Sprint("below ", limit), measured, measured < limit}
}

func atLeast(what string, measured, limit float64) target {
	return target{what, fmt.Sprint("at least ", limit), measured, measured >= limit}
}

func (r *report) paragraph(format string, args ...any) { fmt.Fprintf(r.out, format+"\n\n", args...) }

func (r *report) table(head []string, rows ...[]string) {
	fmt.Fprintf(r.out, "| %s |\n|%s\n", strings.Join(head, " | "), strings.Repeat("---|", len(head)))
	for _, row := range rows {
		fmt.Fprintf(r.out, "| %s |\n", strings.Join(row, " | "))
	}
	fmt.Fprintln(r.out)
}

// comparison prints the results' medians and ranges, with their ratios to the baseline's medians.
func (r *report) comparison(results []result, baseline result) {
	var rows [][]string
	for _, each := range results {
		rows = append(rows, []string{
			each.name,
			each.rate.spread(grouped), hundredths(each.rateOver(baseline)),
			each.cpuPerMillion.spread(hundredths), hundredths(each.cpuOver(baseline)),
			each.rssMiB.spread(tenths),
		})
	}
	ratio := "÷ " + baseline.name
	r.table([]string{"shipper", "lines a second", ratio, "CPU s per million lines", ratio, "peak RSS, MiB"}, rows...)
}

func (r *report) targets(targets ...target) {
	var rows [][]string
	for _, t := range targets {
		verdict := "pass"
		if !t.met {
			verdict = "**miss**"
			r.misses++
		}
		rows = append(rows, []string{t.what, t.bound, hundredths(t.measured), verdict})
	}
	r.table([]string{"figure", "target", "measured", "verdict"}, rows...)
}

func grouped(n float64) string    { return humanize.Comma(int64(math.Round(n))) }
func tenths(n float64) string     { return fmt.Sprintf("%.1f", n) }
func hundredths(n float64) string { return fmt.Sprintf("%.2f", n) }
