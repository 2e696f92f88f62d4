package main

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/internal/testrig"
)

const maxRSSMiB = 64

var (
	spoolToMemory = fileShipper("spooldir, memory channel", spooldirSource, "memory")
	spoolToWAL    = fileShipper("spooldir, WAL channel", spooldirSource, "wal")
	kcat          = shipper{name: "kcat", ship: func(ctx context.Context, t trial, in *input) (sample, error) {
		return t.measureCommand(ctx, "kcat", "-P", "-b", t.broker.Addr, "-t", t.topic,
			"-X", "linger.ms=20", "-X", "acks=all", "-l", in.path)
	}}
)

// fileShipper is `agent run --once`, with a source that reads the folder "inbox".
func fileShipper(name, source, channel string, sinkSettings ...string) shipper {
	return shipper{name: name, ship: func(ctx context.Context, t trial, in *input) (sample, error) {
		pipeline, err := t.pipeline(source, channel, sinkSettings...)
		if err != nil {
			return sample{}, err
		}
		if err := in.linkInto(filepath.Join(t.dir, "inbox")); err != nil {
			return sample{}, err
		}
		return t.measureCommand(ctx, t.agent, "run", "-f", pipeline, "--once", "--timeout", patience.String())
	}}
}

// benchFiles ships one file beside kcat, and then one ten times as long, to see that memory stays flat.
func benchFiles(ctx context.Context, r *rig, out *report) error {
	if err := testrig.Require("kcat", "kcat"); err != nil {
		return err
	}
	out.paragraph("## Files")
	if err := r.withInput(r.lines, "", func(in *input) error { return raceKcat(ctx, r, out, in) }); err != nil {
		return err
	}
	return r.withInput(10*r.lines, "", func(in *input) error { return shipLongFile(ctx, r, out, in) })
}

func raceKcat(ctx context.Context, r *rig, out *report, in *input) error {
	results, err := r.race(ctx, in, r.runs, spoolToMemory, spoolToWAL, kcat)
	if err != nil {
		return err
	}
	memory, wal, baseline := results[0], results[1], results[2]
	out.paragraph("%s, acks=all, beside kcat %s with linger.ms=20. Medians and ranges of %d runs.",
		in, findInOutput(`Version (\S+)`, "kcat", "-V"), r.runs)
	out.comparison(results, baseline)
	out.targets(
		atMost("memory channel: CPU per line ÷ kcat's", memory.cpuOver(baseline), 0.6),
		above("memory channel: lines a second ÷ kcat's", memory.rateOver(baseline), 1),
		atMost("WAL channel: CPU per line ÷ kcat's", wal.cpuOver(baseline), 1),
		rssTarget(memory), rssTarget(wal))
	return nil
}

func shipLongFile(ctx context.Context, r *rig, out *report, in *input) error {
	results, err := r.race(ctx, in, 1, spoolToMemory, spoolToWAL)
	if err != nil {
		return err
	}
	out.paragraph("Ten times the input: %s, in one run.", in)
	out.targets(rssTarget(results[0]), rssTarget(results[1]))
	return nil
}

func rssTarget(r result) target {
	return atMost(r.name+": highest peak RSS, MiB", slices.Max(r.rssMiB), maxRSSMiB)
}
