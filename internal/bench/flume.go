package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/millrace/millrace/internal/apacheflume"
)

// flumeConfig has large batches, and a producer that lingers as kcat's does.
const flumeConfig = `
a.sources = r
a.channels = c
a.sinks = k
a.sources.r.type = spooldir
a.sources.r.spoolDir = %[1]s/inbox
a.sources.r.channels = c
a.sources.r.batchSize = 10000
a.sources.r.pollDelay = 10
a.channels.c.type = %[2]s
a.channels.c.capacity = 200000
a.channels.c.transactionCapacity = 10000
a.channels.c.keep-alive = 30
a.channels.c.checkpointDir = %[1]s/checkpoint
a.channels.c.dataDirs = %[1]s/channel
a.sinks.k.type = org.apache.flume.sink.kafka.KafkaSink
a.sinks.k.channel = c
a.sinks.k.kafka.bootstrap.servers = %[3]s
a.sinks.k.kafka.topic = %[4]s
a.sinks.k.flumeBatchSize = 10000
a.sinks.k.kafka.producer.acks = all
a.sinks.k.kafka.producer.linger.ms = 20
a.sinks.k.kafka.producer.batch.size = 524288
`

// flumeShipper ships the input twice, and measures the second time, when the JVM is warm.
func flumeShipper(channel string, lines int) shipper {
	twice := new(digest)
	for range 2 {
		for line := range accessLog(lines) {
			twice.add(line)
		}
	}
	return shipper{name: "Flume, " + channel + " channel", want: twice, ship: func(ctx context.Context, t trial, in *input) (spent sample, err error) {
		config, inbox := filepath.Join(t.dir, "flume.conf"), filepath.Join(t.dir, "inbox")
		if err := os.WriteFile(config, fmt.Appendf(nil, flumeConfig, t.dir, channel, t.broker.Addr, t.topic), 0o644); err != nil {
			return sample{}, err
		}
		if err := in.linkInto(inbox); err != nil {
			return sample{}, err
		}
		cmd, err := apacheflume.Command(config, "-Xmx1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
		if err != nil {
			return sample{}, err
		}
		err = withDaemon(ctx, cmd, func(ctx context.Context, flume daemon) (err error) {
			if err := t.broker.awaitCount(ctx, t.topic, lines); err != nil {
				return err
			}
			syscall.Sync()
			spent, err = flume.measure(func() error {
				if err := os.Link(in.path, filepath.Join(inbox, "second.log")); err != nil {
					return err
				}
				return t.broker.awaitCount(ctx, t.topic, twice.lines)
			})
			return err
		})
		return spent, err
	}}
}
