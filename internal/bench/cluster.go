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

// A cluster is our brokers, each in a process of its own.
type cluster struct {
	agent, dir string
	members    []*member
}

// clusterConfig holds the properties that differ from the defaults.
type clusterConfig struct{ broker, topic map[string]string }

// withCluster lends the job a new, settled cluster of three, with one topic, of which each holds a copy and leads two
// partitions. An error carries the brokers' latest logs.
func (r *rig) withCluster(ctx context.Context, config clusterConfig, job func(*cluster) error) error {
	c, err := r.newCluster(clusterSize, config.broker)
	if err != nil {
		return err
	}
	defer c.Close()
	syscall.Sync() // or this run would pay for what the last one wrote and deleted
	if err = c.Start(); err == nil {
		err = c.createTopic(ctx, config.topic)
	}
	if err == nil {
		err = job(c)
	}
	if err != nil && ctx.Err() == nil {
		logs, logErr := c.newLogs()
		err = errors.Join(fmt.Errorf("%w\n%s", err, logs), logErr)
	}
	return err
}

// newCluster configures the members, and starts none.
func (r *rig) newCluster(size int, config map[string]string) (c *cluster, err error) {
	c = &cluster{agent: r.agent}
	if c.dir, err = os.MkdirTemp(r.dir, "cluster-"); err != nil {
		return nil, err
	}
	if err := c.configure(size, config); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *cluster) configure(size int, config map[string]string) error {
	var members, properties []string
	for id := range int32(size) {
		m, err := newMember(id+1, filepath.Join(c.dir, fmt.Sprint(id+1)))
		if err != nil {
			return err
		}
		c.members = append(c.members, m)
		members = append(members, fmt.Sprintf("%d = %q", m.id, m.clusterPort.Addr))
	}
	for name, value := range config {
		properties = append(properties, fmt.Sprintf("%q = %q", name, value))
	}
	settings := fmt.Sprintf("config = { %s }", strings.Join(properties, ", "))
	if size > 1 {
		settings += fmt.Sprintf("\ncluster {\nmembers = { %s }\n}", strings.Join(members, ", "))
	}
	for _, m := range c.members {
		if err := m.configure(settings); err != nil {
			return err
		}
	}
	return nil
}

// Start launches the members, and does not wait for them.
func (c *cluster) Start() error {
	for _, m := range c.members {
		if err := m.start(c.agent); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) Kill() {
	for _, m := range c.members {
		m.Kill()
	}
}

func (c *cluster) Close() {
	for _, m := range c.members {
		m.close()
	}
	_ = os.RemoveAll(c.dir) // the rig removes what is left, and reports it
}

func (c *cluster) PIDs() (pids []int) {
	for _, m := range c.members {
		pids = append(pids, m.PID())
	}
	return pids
}

func (c *cluster) Addrs() (addrs []string) {
	for _, m := range c.members {
		addrs = append(addrs, m.clientPort.Addr)
	}
	return addrs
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
	return kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(c.Addrs()...)}, options...)...)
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
