package main

import "context"

// benchTail ships the same file through tail and through spooldir. It takes twice the runs, since
// its target's margin is less than two runs of one shipper differ by.
func benchTail(ctx context.Context, r *rig, out *report) error {
	runs := 2 * r.runs
	return r.withInput(r.lines, "", func(in *input) error {
		results, err := r.race(ctx, in, runs, fileShipper("tail, memory channel", tailSource, "memory"), spoolToMemory)
		if err != nil {
			return err
		}
		tail, spooldir := results[0], results[1]
		spooldir.name = "spooldir"
		out.paragraph("## Tail")
		out.paragraph("%s, acks=all. Medians and ranges of %d runs.", in, runs)
		out.comparison(results, spooldir)
		out.targets(atLeast("tail: lines a second ÷ spooldir's", tail.rateOver(spooldir), 0.9))
		return nil
	})
}
