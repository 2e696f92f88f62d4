package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
)

// A shipper is one way to move an input to a trial's topic.
type shipper struct {
	name string
	ship func(context.Context, trial, *input) (sample, error)
	// mayReorder excuses a shipper that does not promise to keep the order.
	mayReorder bool
	// want is what must arrive, if that is not the input itself.
	want *digest
}

// A result holds one shipper's figures, one for each run.
type result struct {
	name                        string
	rate, cpuPerMillion, rssMiB series
}

// race runs the shippers in turns, so that a change in the machine's load falls on all alike, and
// checks what each run delivered. The results are in the shippers' order.
func (r *rig) race(ctx context.Context, in *input, runs int, shippers ...shipper) ([]result, error) {
	results := make([]result, len(shippers))
	for run := 1; run <= runs; run++ {
		for _, i := range turns(run, len(shippers)) {
			s := shippers[i]
			spent, err := r.shipOnce(ctx, s, in)
			if err != nil {
				return nil, fmt.Errorf("%s, run %d: %w", s.name, run, err)
			}
			log.Printf("run %d of %d, %s: %.2f s, %.2f CPU s, %d KiB", run, runs, s.name, spent.wall.Seconds(), spent.cpu.Seconds(), spent.peakRSSKiB)
			results[i].add(s.name, in.want.lines, spent)
		}
	}
	return results, nil
}

// shipOnce makes one run, in a trial of its own, and checks what it delivered.
func (r *rig) shipOnce(ctx context.Context, s shipper, in *input) (spent sample, err error) {
	err = r.withTrial(ctx, func(ctx context.Context, t trial) (err error) {
		if spent, err = s.ship(ctx, t, in); err != nil {
			return err
		}
		return s.verify(ctx, t, in)
	})
	return spent, err
}

// turns returns the order of the shippers in a run, counted from 1. Every second run goes backwards,
// so that a machine that is speeding up or slowing down favours none.
func turns(run, shippers int) []int {
	order := make([]int, shippers)
	for i := range order {
		order[i] = i
	}
	if run%2 == 0 {
		slices.Reverse(order)
	}
	return order
}

func (s shipper) verify(ctx context.Context, t trial, in *input) error {
	err := t.broker.verify(ctx, t.topic, cmp.Or(s.want, &in.want))
	if s.mayReorder && errors.Is(err, errReordered) {
		log.Printf("%s: %v", s.name, err)
		return nil
	}
	return err
}

func (r *result) add(name string, lines int, spent sample) {
	r.name = name
	r.rate = append(r.rate, float64(lines)/spent.wall.Seconds())
	r.cpuPerMillion = append(r.cpuPerMillion, spent.cpu.Seconds()/float64(lines)*1e6)
	r.rssMiB = append(r.rssMiB, spent.peakMiB())
}

func (r result) rateOver(other result) float64 { return r.rate.median() / other.rate.median() }

func (r result) cpuOver(other result) float64 {
	return r.cpuPerMillion.median() / other.cpuPerMillion.median()
}

// A series is one or more measurements of the same thing.
type series []float64

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// percentile returns the least measurement that so many percent of them do not exceed.
func (s series) percentile(percent int) float64 {
	return slices.Sorted(slices.Values(s))[(len(s)*percent+99)/100-1]
}

// spread gives the median, then the range.
func (s series) spread(format func(float64) string) string {
	if len(s) == 1 {
		return format(s[0])
	}
	return fmt.Sprintf("%s (%s–%s)", format(s.median()), format(slices.Min(s)), format(slices.Max(s)))
}
