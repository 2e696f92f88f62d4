package main

import "context"

// benchTail ships the same file through tail and through spooldir.
func benchTail(ctx context.Context, r *rig, out *report) error {
	return r.withInput(r.lines, "", func(in *input) error {
		results, err := r.race(ctx, in, r.runs, fileShipper("tail, memory channel", tailSource, "memory"), spoolToMemory)
		if err != nil {
			return err
		}
		tail, spooldir := results[0], results[1]
		spooldir.name = "spooldir"
		out.paragraph("## Tail")
		out.paragraph("%s, acks=all. Medians and ranges of %d runs.", in, r.runs)
		out.comparison(results, spooldir)
		out.targets(atLeast("tail: lines a second ÷ spooldir's", tail.rateOver(spooldir), 0.9))
		return nil
	})
}
