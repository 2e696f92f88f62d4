package main

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/internal/testrig"
)

const maxRSSMiB = 48

var (
	spoolToMemory = fileShipper("spooldir, memory channel", spooldirSource, "memory")
	spoolToWAL    = fileShipper("spooldir, WAL channel", spooldirSource, "wal")
	kcat          = shipper{name: "kcat", ship: func(ctx context.Context, t trial, in *input) (sample, error) {
		return t.measureCommand(ctx, append(t.kcatCommand(), "-l", in.path)...)
	}}
)

func (t trial) kcatCommand() []string {
	return []string{"kcat", "-P", "-b", t.broker.Addr, "-t", t.topic, "-X", "linger.ms=20", "-X", "acks=all"}
}

func (t trial) runOnce(ctx context.Context, pipeline string) (sample, error) {
	return t.measureCommand(ctx, t.agent, "run", "-f", pipeline, "--once", "--timeout", patience.String())
}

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
		return t.runOnce(ctx, pipeline)
	}}
}

// benchFiles ships one file beside kcat, Flume and, where it is on PATH, Fluent Bit.
func benchFiles(ctx context.Context, r *rig, out *report) error {
	if err := testrig.Require("kcat", "kcat"); err != nil {
		return err
	}
	shippers := []shipper{spoolToMemory, spoolToWAL, kcat, flumeShipper("memory", r.lines), flumeShipper("file", r.lines)}
	fluentBitVersion := "is not on PATH"
	if _, err := exec.LookPath("fluent-bit"); err == nil {
		shippers, fluentBitVersion = append(shippers, fluentBit), findInOutput(`v(\d\S+)`, "fluent-bit", "--version")
	}
	return r.withInput(r.lines, "", func(in *input) error {
		results, err := r.race(ctx, in, r.runs, shippers...)
		if err != nil {
			return err
		}
		memory, wal, baseline := results[0], results[1], results[2]
		out.paragraph("## Files")
		out.paragraph("%s, acks=all. kcat %s; Fluent Bit %s. Medians and ranges of %d runs.",
			in, findInOutput(`Version (\S+)`, "kcat", "-V"), fluentBitVersion, r.runs)
		out.comparison(results, baseline)
		out.targets(
			atMost("memory channel: CPU per line ÷ kcat's", memory.cpuOver(baseline), 0.5),
			atLeast("memory channel: lines a second ÷ kcat's", memory.rateOver(baseline), 1.5),
			atMost("WAL channel: CPU per line ÷ kcat's", wal.cpuOver(baseline), 0.75),
			rssTarget(memory), rssTarget(wal))
		out.plotCPU("File", results, baseline)
		return nil
	})
}

func rssTarget(r result) target {
	return atMost(r.name+": highest peak RSS, MiB", slices.Max(r.rssMiB), maxRSSMiB)
}
