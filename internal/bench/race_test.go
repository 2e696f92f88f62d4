package main

import (
	"slices"
	"testing"
)

func TestSeriesStatistics(t *testing.T) {
	var countdown series
	for n := 200.0; n >= 1; n-- {
		countdown = append(countdown, n)
	}
	for name, c := range map[string]struct{ got, want float64 }{
		"median of an odd number":  {series{9, 1, 4}.median(), 4},
		"median of an even number": {countdown.median(), 100.5},
		"p99":                      {countdown.percentile(99), 198},
		"p99 of a few":             {series{9, 1, 4}.percentile(99), 9},
		"p100":                     {countdown.percentile(100), 200},
	} {
		if c.got != c.want {
			t.Errorf("%s is %v, want %v", name, c.got, c.want)
		}
	}
}

func TestEverySecondRunGoesBackwards(t *testing.T) {
	got := slices.Concat(turns(1, 3), turns(2, 3), turns(3, 3))
	if want := []int{0, 1, 2, 2, 1, 0, 0, 1, 2}; !slices.Equal(got, want) {
		t.Errorf("three runs go in the order %v, want %v", got, want)
	}
}
