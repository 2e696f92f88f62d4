//go:build linux

package soak

import (
	"math/rand/v2"
	"testing"
)

// noisy samples a shape, whose argument runs from 0 to parts. Half of the samples meet a spike, and a tenth a dip.
func noisy(random *rand.Rand, shape func(at float64) float64) *series {
	const samples = 60
	var s series
	for i := range parts * samples {
		value := shape(float64(i)/samples) + 4*random.Float64()
		switch chance := random.IntN(10); {
		case chance < 5:
			value += 300 * random.Float64()
		case chance == 5:
			value -= 50
		}
		s[i/samples] = append(s[i/samples], value)
	}
	return &s
}

func TestLevellingRuleTellsLeaksFromNoise(t *testing.T) {
	during := func(part int, rise float64) func(float64) float64 {
		return func(at float64) float64 {
			if int(at) == part {
				return 100 + rise
			}
			return 100
		}
	}
	for name, c := range map[string]struct {
		shape     func(at float64) float64
		levelsOff bool
	}{
		"flat":                        {func(float64) float64 { return 100 }, true},
		"filling during the warm-up":  {func(at float64) float64 { return 100 * min(at, 1) }, true},
		"shrinking":                   {func(at float64) float64 { return 200 - 10*at }, true},
		"one bad part":                {during(4, 100), true},
		"a leak far below the spikes": {func(at float64) float64 { return 100 + 4*at }, false},
		"a leak from half-way on":     {func(at float64) float64 { return 100 + 15*max(0, at-3) }, false},
		"a leak in the last part":     {during(parts-1, 30), false},
	} {
		for seed := range uint64(5) {
			levels, err := noisy(rand.New(rand.NewPCG(seed, 0)), c.shape).levels()
			if err != nil {
				t.Fatal(err)
			}
			if got := (allowance{amount: 3, share: 0.05}).judge(levels); got.levelsOff() != c.levelsOff {
				t.Errorf("%s, seed %d: levels %.0f give %+v; want levelsOff to be %t", name, seed, levels, got, c.levelsOff)
			}
		}
	}
}

func TestPartWithTooFewSamplesHasNoLevel(t *testing.T) {
	s := noisy(rand.New(rand.NewPCG(0, 0)), func(float64) float64 { return 100 })
	s[3] = s[3][:leastSamples-1]
	if levels, err := s.levels(); err == nil {
		t.Errorf("got the levels %v, want an error", levels)
	}
}
