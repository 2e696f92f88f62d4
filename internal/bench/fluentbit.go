package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// fluentBitConfig reads in large pieces, sends lines as they are, and keeps its position in a database, as ours is kept.
// librdkafka gets the linger that kcat gets, and a queue too large to fill.
const fluentBitConfig = `
[SERVICE]
    flush     0.1
    log_level warn
[INPUT]
    name                   tail
    path                   %[1]s/inbox/*.log
    read_from_head         on
    db                     %[1]s/positions.db
    buffer_chunk_size      1M
    buffer_max_size        1M
    static_batch_size      8M
    mem_buf_limit          64M
[OUTPUT]
    name        kafka
    match       *
    brokers     %[2]s
    topics      %[3]s
    format      raw
    raw_log_key log
    rdkafka.acks                          all
    rdkafka.linger.ms                     20
    rdkafka.queue.buffering.max.messages  10000000
`

// fluentBit is measured until the topic holds all lines, since it does not wait for that to exit.
var fluentBit = shipper{name: "Fluent Bit", mayReorder: true, ship: func(ctx context.Context, t trial, in *input) (spent sample, err error) {
	config := filepath.Join(t.dir, "fluent-bit.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, fluentBitConfig, t.dir, t.broker.Addr, t.topic), 0o644); err != nil {
		return sample{}, err
	}
	if err := in.linkInto(filepath.Join(t.dir, "inbox")); err != nil {
		return sample{}, err
	}
	err = withDaemon(ctx, exec.Command("fluent-bit", "-c", config), func(ctx context.Context, d daemon) (err error) {
		spent, err = d.measure(func() error { return t.broker.awaitCount(ctx, t.topic, in.want.lines) })
		return err
	})
	return spent, err
}}
