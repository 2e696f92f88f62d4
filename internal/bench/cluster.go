package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	clusterSize       = 3
	clusterTopic      = "replicated"
	clusterPartitions = 2 * clusterSize
	// clusterPatience bounds each wait for the cluster. It outlasts replica.lag.time.max.ms, so that
	// a failover which falls back on that is measured.
	clusterPatience = 90 * time.Second
)

// A cluster is three brokers with one topic, of which each holds a copy and leads two partitions.
type cluster struct {
	agent   string
	members []*member
}

// clusterConfig holds the properties that differ from the defaults.
type clusterConfig struct{ broker, topic map[string]string }

// withCluster lends the job a new, settled cluster. An error carries the brokers' latest logs.
func (r *rig) withCluster(ctx context.Context, config clusterConfig, job func(*cluster) error) error {
	dir, err := os.MkdirTemp(r.dir, "cluster-")
	if err != nil {
		return err
	}
	syscall.Sync() // or this run would pay for what the last one wrote and deleted
	c := &cluster{agent: r.agent}
	if err = c.start(ctx, dir, config); err == nil {
		err = job(c)
	}
	for _, m := range c.members {
		m.close()
	}
	if err != nil && ctx.Err() == nil {
		logs, logErr := c.newLogs()
		err = errors.Join(fmt.Errorf("%w\n%s", err, logs), logErr)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func (c *cluster) start(ctx context.Context, dir string, config clusterConfig) error {
	var members, properties []string
	for id := int32(1); id <= clusterSize; id++ {
		m, err := newMember(id, filepath.Join(dir, fmt.Sprint(id)))
		if err != nil {
			return err
		}
		c.members = append(c.members, m)
		members = append(members, fmt.Sprintf("%d = %q", id, m.clusterPort.Addr))
	}
	for name, value := range config.broker {
		properties = append(properties, fmt.Sprintf("%q = %q", name, value))
	}
	for _, m := range c.members {
		if err := m.configure(strings.Join(members, ", "), strings.Join(properties, ", ")); err != nil {
			return err
		}
		if err := m.start(c.agent); err != nil {
			return err
		}
	}
	return c.createTopic(ctx, config.topic)
}

func (c *cluster) createTopic(ctx context.Context, config map[string]string) error {
	if _, err := awaitView(ctx, "the cluster to form", c.members, view.complete); err != nil {
		return err
	}
	if err := createTopic(ctx, c.members[0].admin, clusterTopic, clusterPartitions, clusterSize, config); err != nil {
		return err
	}
	_, err := c.awaitSettled(ctx)
	return err
}

// client returns a client that is given every member's address.
func (c *cluster) client(options ...kgo.Opt) (*kgo.Client, error) {
	var seeds []string
	for _, m := range c.members {
		seeds = append(seeds, m.clientPort.Addr)
	}
	return kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(seeds...)}, options...)...)
}

// producer returns an idempotent acks=all client that leaves the choice of partition to its caller.
func (c *cluster) producer(options ...kgo.Opt) (*kgo.Client, error) {
	return c.client(append([]kgo.Opt{
		kgo.DefaultProduceTopic(clusterTopic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerBatchCompression(kgo.NoCompression()),
	}, options...)...)
}

// except returns the members that do not have the id.
func (c *cluster) except(id int32) (others []*member) {
	for _, m := range c.members {
		if m.id != id {
			others = append(others, m)
		}
	}
	return others
}

// newLogs returns what the members have logged since the last call.
func (c *cluster) newLogs() (string, error) {
	var logs strings.Builder
	for _, m := range c.members {
		text, err := m.newLog()
		if err != nil {
			return logs.String(), err
		}
		fmt.Fprintf(&logs, "broker %d:\n%s", m.id, text)
	}
	return logs.String(), nil
}
