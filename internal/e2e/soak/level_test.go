//go:build linux

package soak

import (
	"fmt"
	"slices"
)

const (
	// parts divide a run evenly. The first is the warm-up, in which logs and caches fill, and is not judged.
	parts = 6
	// leastSamples make a part's level worth believing.
	leastSamples = 3
)

// series is the samples of one figure, by part of the run.
type series [parts][]float64

// allowance is how much a figure may grow after the warm-up: an amount, and a share of its usual level.
type allowance struct{ amount, share float64 }

// levels gives each part's lower quartile. Backlogs push a figure up for a while, and a lost connection pulls it down more
// briefly, but only a leak lifts the quartile for good.
func (s *series) levels() (levels []float64, err error) {
	for part, samples := range s {
		if len(samples) < leastSamples {
			return nil, fmt.Errorf("part %d has only %d samples", part+1, len(samples))
		}
		levels = append(levels, quantile(samples, 0.25))
	}
	return levels, nil
}

// trend is what the rule makes of the levels after the warm-up.
type trend struct {
	growth  float64 // from the first to the last, along the median slope of all pairs, which one odd part can't move
	jump    float64 // of the last above the usual, since the slope takes a leak that begins late for an odd part
	allowed float64
}

func (a allowance) judge(levels []float64) trend {
	judged := levels[1:]
	var slopes []float64
	for later := range judged {
		for earlier := range later {
			slopes = append(slopes, (judged[later]-judged[earlier])/float64(later-earlier))
		}
	}
	usual, last := quantile(judged, 0.5), len(judged)-1
	return trend{growth: quantile(slopes, 0.5) * float64(last), jump: judged[last] - usual, allowed: a.amount + a.share*usual}
}

func (t trend) levelsOff() bool { return t.growth <= t.allowed && t.jump <= 2*t.allowed }

// quantile interpolates between the two nearest values.
func quantile(values []float64, share float64) float64 {
	sorted, place := slices.Sorted(slices.Values(values)), share*float64(len(values)-1)
	below := int(place)
	above := min(below+1, len(sorted)-1)
	return sorted[below] + (sorted[above]-sorted[below])*(place-float64(below))
}
