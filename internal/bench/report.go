package main

import (
	"fmt"
	"slices"
	"strings"
)

const maxPeakMiB = 64

type samples []sample

func wall(s sample) float64 { return s.WallSeconds }
func cpu(s sample) float64  { return s.CPUSeconds }
func peak(s sample) float64 { return s.PeakMiB }

func (s samples) sorted(figure func(sample) float64) []float64 {
	figures := make([]float64, len(s))
	for i, one := range s {
		figures[i] = figure(one)
	}
	slices.Sort(figures)
	return figures
}

func (s samples) median(figure func(sample) float64) float64 {
	figures := s.sorted(figure)
	return (figures[(len(s)-1)/2] + figures[len(s)/2]) / 2
}

func (s samples) highest(figure func(sample) float64) float64 { return s.sorted(figure)[len(s)-1] }

// results holds the samples by the shipper's name.
type results struct {
	lines, runs  int
	usual, large map[string]samples
}

func (r results) cpuRatio(s shipper) float64 {
	return r.usual[s.name].median(cpu) / r.usual[kcat.name].median(cpu)
}

func (r results) speedRatio(s shipper) float64 {
	return r.usual[kcat.name].median(wall) / r.usual[s.name].median(wall)
}

type target struct {
	what, limit string
	measured    float64
	met         bool
}

func atMost(what string, measured, limit float64) target {
	return target{what, fmt.Sprint("at most ", limit), measured, measured <= limit}
}

func above(what string, measured, limit float64) target {
	return target{what, fmt.Sprint("above ", limit), measured, measured > limit}
}

func (r results) targets() []target {
	targets := []target{
		atMost(memoryAgent.name+": CPU per line, to kcat's", r.cpuRatio(memoryAgent), 0.6),
		above(memoryAgent.name+": lines a second, to kcat's", r.speedRatio(memoryAgent), 1),
		atMost(walAgent.name+": CPU per line, to kcat's", r.cpuRatio(walAgent), 1),
	}
	for _, s := range []shipper{memoryAgent, walAgent} {
		targets = append(targets,
			atMost(s.name+": peak RSS of any run, MiB", r.usual[s.name].highest(peak), maxPeakMiB),
			atMost(fmt.Sprintf("%s: peak RSS on %d times the input, MiB", s.name, largeFactor), r.large[s.name].highest(peak), maxPeakMiB))
	}
	return targets
}

func (r results) missed() bool {
	return slices.ContainsFunc(r.targets(), func(t target) bool { return !t.met })
}

func (r results) markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d lines of about %d bytes, acks=all; medians of %d runs.\n\n", r.lines, typicalLineBytes, r.runs)
	text.WriteString("| shipper | million lines a second | to kcat's | CPU s per million lines | to kcat's | peak RSS, MiB |\n")
	text.WriteString("|---|--:|--:|--:|--:|--:|\n")
	millions := float64(r.lines) / 1e6
	for _, s := range []shipper{kcat, memoryAgent, walAgent} {
		runs := r.usual[s.name]
		fmt.Fprintf(&text, "| %s | %.2f | %.2f | %.2f | %.2f | %.1f |\n",
			s.name, millions/runs.median(wall), r.speedRatio(s), runs.median(cpu)/millions, r.cpuRatio(s), runs.median(peak))
	}
	text.WriteString("\n| target | limit | measured | result |\n|---|---|--:|---|\n")
	for _, t := range r.targets() {
		result := "miss"
		if t.met {
			result = "pass"
		}
		fmt.Fprintf(&text, "| %s | %s | %.2f | %s |\n", t.what, t.limit, t.measured, result)
	}
	return text.String()
}
