package console

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// leastChartSpan keeps the first few samples from being stretched over the whole width.
const leastChartSpan = time.Minute

// chart is a line in a square of 100, which the browser stretches. Its labels are evenly spaced text beside it.
type chart struct {
	Line, Area string
	// Levels run from the top down, and Times from the left.
	Levels, Times []string
	Peak          string
}

// drawChart takes at least one sample, in the order of time. The line breaks where the lag is not known.
func drawChart(samples []sample) *chart {
	end := samples[len(samples)-1].time()
	span := max(end.Sub(samples[0].time()), leastChartSpan)
	var peak float64
	for _, s := range samples {
		peak = max(peak, float64(s.lag))
	}
	top := roundUp(peak)
	var line, area strings.Builder
	for len(samples) > 0 {
		var points []string
		var left, right float64
		for ; len(samples) > 0 && samples[0].lag >= 0; samples = samples[1:] {
			if right = 100 - 100*end.Sub(samples[0].time()).Seconds()/span.Seconds(); points == nil {
				left = right
			}
			points = append(points, fmt.Sprintf("%.1f %.1f", right, 100-100*float64(samples[0].lag)/top))
		}
		if points == nil {
			samples = samples[1:]
			continue
		}
		joined := strings.Join(points, "L")
		fmt.Fprintf(&line, "M%sh0", joined) // a lone point shows as a dot
		fmt.Fprintf(&area, "M%.1f 100L%sV100z", left, joined)
	}
	c := &chart{Line: line.String(), Area: area.String(), Levels: []string{rounded(top), rounded(top / 2), "0"}, Peak: rounded(peak)}
	layout := "15:04"
	if span < 10*time.Minute {
		layout = time.TimeOnly
	}
	for quarters := time.Duration(4); quarters >= 0; quarters-- {
		c.Times = append(c.Times, end.Add(-span*quarters/4).Format(layout))
	}
	return c
}

// roundUp returns a round number that is at least n, and whose half is round too.
func roundUp(n float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(max(n, 1))))
	if n <= unit {
		return max(unit, 2)
	}
	return 2 * unit * math.Ceil(n/(2*unit))
}
