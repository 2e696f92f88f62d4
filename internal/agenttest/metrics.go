package agenttest

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Metrics are values by series, as Prometheus's text format spells those.
type Metrics map[string]float64

// ParseMetrics reads what /metrics serves.
func ParseMetrics(text string) (Metrics, error) {
	all := Metrics{}
	for line := range strings.Lines(text) {
		if at := strings.LastIndexByte(line, ' '); at > 0 && line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
			if err != nil {
				return nil, fmt.Errorf("the sample %q: %w", line, err)
			}
			all[line[:at]] = value
		}
	}
	return all, nil
}

// Sum is of a metric's series that have the labels. It is NaN if there are none.
func (m Metrics) Sum(name string, labels ...string) float64 {
	total, found := 0.0, false
	for series, value := range m {
		matches := series == name || strings.HasPrefix(series, name+"{")
		for _, label := range labels {
			matches = matches && strings.Contains(series, label)
		}
		if matches {
			total, found = total+value, true
		}
	}
	if !found {
		return math.NaN()
	}
	return total
}
