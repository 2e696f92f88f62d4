package main

import (
	"bytes"
	"context"
	"fmt"
)

const (
	// unwanted is in one line of nine.
	unwanted     = `" 304 `
	shapedSource = `source "spooldir" "in" {
  dir      = "inbox"
  channels = [channel.buffer]
  intercept "filter" { keep = !strcontains(event.body, %q) }
}`
	// keyCharacters of a line hold its client's address.
	keyCharacters = 14
)

// benchFeatures ships the same file through the WAL channel plainly, exactly once, and filtered and keyed.
func benchFeatures(ctx context.Context, r *rig, out *report) error {
	once := fileShipper("exactly once", spooldirSource, "wal", `delivery = "exactly_once"`)
	shaped := fileShipper("filter and key", fmt.Sprintf(shapedSource, unwanted), "wal",
		fmt.Sprintf("key = substr(event.body, 0, %d)", keyCharacters))
	shaped.want = new(digest)
	for line := range accessLog(r.lines) {
		if !bytes.Contains(line, []byte(unwanted)) {
			shaped.want.addKeyed(line[:keyCharacters], line)
		}
	}
	return r.withInput(r.lines, "", func(in *input) error {
		results, err := r.race(ctx, in, r.runs, fileShipper("plain", spooldirSource, "wal"), once, shaped)
		if err != nil {
			return err
		}
		plain := results[0]
		out.paragraph("## Exactly once, filters and keys")
		out.paragraph("%s, from spooldir through the WAL channel; the filter keeps %s. Medians and ranges of %d runs.",
			in, grouped(float64(shaped.want.lines)), r.runs)
		out.comparison(results, plain)
		out.targets(
			atLeast("exactly once: lines a second ÷ the plain pipeline's", results[1].rateOver(plain), 0.8),
			atLeast("filter and key: lines a second ÷ the plain pipeline's", results[2].rateOver(plain), 0.5))
		return nil
	})
}
