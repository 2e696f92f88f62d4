package main

import (
	"context"
	"fmt"
	"log"
)

// flat is how much a cost that does not grow may differ between two sets of runs.
const flat = 1.25

// A growth is a job that is done at two sizes, one ten times the other.
type growth struct {
	what  string
	small int
	// rssFactor is how much more memory the larger job may take: flat, or 10 if each unit needs some.
	rssFactor float64
	run       func(ctx context.Context, r *rig, size int) (sample, error)
}

// benchScale checks that ten times the work takes ten times the time, and no more memory than it must.
func benchScale(ctx context.Context, r *rig, out *report) error {
	growths := []growth{
		{"lines, memory channel", r.lines / 2, flat, shipLines(spoolToMemory)},
		{"lines, WAL channel", r.lines / 2, flat, shipLines(spoolToWAL)},
		{"spooled files", 1000, 10, shipFiles},
		{"partitions", 100, 10, writePartitions},
		{"connections", 450, 10, writeOverConnections},
		{"MB stored", int(r.storedGB * 100), flat, storeAndRead},
	}
	var rows [][]string
	var targets []target
	for _, g := range growths {
		costs, err := g.measure(ctx, r)
		if err != nil {
			return fmt.Errorf("%s: %w", g.what, err)
		}
		for i, c := range costs {
			rows = append(rows, []string{
				grouped(float64(g.sizes()[i])) + " " + g.what, c.seconds.spread(hundredths), c.cpu.spread(hundredths), c.rssMiB.spread(tenths),
			})
		}
		small, large := costs[0], costs[1]
		targets = append(targets,
			atMost(g.what+": time for each ÷ that in the small job", large.seconds.median()/10/small.seconds.median(), flat),
			atMost(g.what+": peak RSS ÷ that of the small job", large.rssMiB.median()/small.rssMiB.median(), g.rssFactor))
	}
	out.paragraph("## Ten times the work")
	out.paragraph("Medians and ranges of %d runs.", r.runs)
	out.table([]string{"job", "seconds", "CPU s", "peak RSS, MiB"}, rows...)
	out.targets(targets...)
	return benchOffsets(ctx, r, out)
}

type cost struct{ seconds, cpu, rssMiB series }

func (g growth) sizes() [2]int { return [2]int{g.small, 10 * g.small} }

func (g growth) measure(ctx context.Context, r *rig) (costs [2]cost, err error) {
	for run := 1; run <= r.runs; run++ {
		for _, i := range turns(run, len(costs)) {
			spent, err := g.run(ctx, r, g.sizes()[i])
			if err != nil {
				return costs, err
			}
			log.Printf("run %d of %d, %d %s: %.2f s, %.0f MiB", run, r.runs, g.sizes()[i], g.what, spent.wall.Seconds(), spent.peakMiB())
			c := &costs[i]
			c.seconds, c.cpu, c.rssMiB = append(c.seconds, spent.wall.Seconds()), append(c.cpu, spent.cpu.Seconds()), append(c.rssMiB, spent.peakMiB())
		}
	}
	return costs, nil
}
