package agenttest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// askTimeout bounds one request to one broker, which may be paused.
const askTimeout = 2 * time.Second

// Cluster is a set of agents that each run a broker. They are killed when the test ends, and a failed
// test keeps their logs in a folder that it names. Its methods are for the test's goroutine.
type Cluster struct {
	Brokers []*Broker // in the order of their ids, which count from 1

	t      testing.TB
	config map[string]string
}

// NewCluster prepares brokers that list each other, with properties under Kafka's names. They are down
// until they are started.
func NewCluster(t testing.TB, size int, config map[string]string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, config: config}
	t.Cleanup(c.keepLogsOfFailure)
	for range size {
		c.Add()
	}
	return c
}

// StartCluster is NewCluster and Start.
func StartCluster(t testing.TB, size int, config map[string]string) *Cluster {
	t.Helper()
	c := NewCluster(t, size, config)
	c.Start()
	return c
}

// Add prepares one more broker, which is down. The others list it from their next start.
func (c *Cluster) Add() *Broker {
	c.t.Helper()
	added := newBroker(c.t, int32(len(c.Brokers)+1), c.config)
	c.Brokers = append(c.Brokers, added)
	for _, b := range c.Brokers {
		b.Members[added.ID], added.Members[b.ID] = added.ClusterAddr, b.ClusterAddr
	}
	return added
}

// Start starts the brokers that are down, and waits until all serve.
func (c *Cluster) Start() {
	c.t.Helper()
	for _, b := range c.Brokers {
		if !b.Running() {
			b.Start()
		}
	}
	for _, b := range c.Brokers {
		b.AwaitServing()
	}
}

// Broker returns the broker with an id, or nil.
func (c *Cluster) Broker(id int32) *Broker {
	if id < 1 || int(id) > len(c.Brokers) {
		return nil
	}
	return c.Brokers[id-1]
}

// Addrs returns the addresses for clients.
func (c *Cluster) Addrs() (addrs []string) {
	for _, b := range c.Brokers {
		addrs = append(addrs, b.Addr)
	}
	return addrs
}

// Controller waits for a broker that takes itself for the controller.
func (c *Cluster) Controller() *Broker {
	c.t.Helper()
	return c.awaitClaim("a controller", func(m *kmsg.MetadataResponse) int32 { return m.ControllerID })
}

// Leader waits for a broker that takes itself for a partition's leader.
func (c *Cluster) Leader(topic string, partition int32) *Broker {
	c.t.Helper()
	return c.awaitClaim(fmt.Sprintf("a leader of %s-%d", topic, partition), func(m *kmsg.MetadataResponse) int32 {
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				if *t.Topic == topic && p.Partition == partition {
					return p.Leader
				}
			}
		}
		return -1
	})
}

func (c *Cluster) awaitClaim(what string, holder func(*kmsg.MetadataResponse) int32) (claimant *Broker) {
	c.t.Helper()
	WaitFor(c.t, what, func() bool {
		for _, claimant = range c.Brokers {
			if m, err := claimant.Metadata(); err == nil && holder(m) == claimant.ID {
				return true
			}
		}
		return false
	})
	return claimant
}

// AwaitInSync waits until OutOfSync finds nothing.
func (c *Cluster) AwaitInSync() {
	c.t.Helper()
	WaitUntilNil(c.t, "every replica to be in sync", c.OutOfSync)
}

// OutOfSync returns nil if every running broker lists all running brokers and a controller, and gives
// each partition a leader and a full ISR. Otherwise it says what is missing.
func (c *Cluster) OutOfSync() error {
	running := 0
	for _, b := range c.Brokers {
		if b.Running() {
			running++
		}
	}
	for _, b := range c.Brokers {
		if !b.Running() {
			continue
		}
		m, err := b.Metadata()
		if err == nil {
			err = whole(m, running)
		}
		if err != nil {
			return fmt.Errorf("%v: %w", b, err)
		}
	}
	return nil
}

// AwaitInSyncAt is AwaitInSync for the brokers of any Kafka.
func AwaitInSyncAt(t testing.TB, addrs []string) {
	t.Helper()
	for _, addr := range addrs {
		WaitUntilNil(t, "every replica to be in sync", func() error {
			m, err := metadataAt(t.Context(), addr)
			if err != nil {
				return err
			}
			return whole(m, len(addrs))
		})
	}
}

func whole(m *kmsg.MetadataResponse, brokers int) error {
	if len(m.Brokers) != brokers || m.ControllerID < 0 {
		return fmt.Errorf("%d of %d brokers are listed, and the controller is %d", len(m.Brokers), brokers, m.ControllerID)
	}
	for _, t := range m.Topics {
		for _, p := range t.Partitions {
			if p.Leader < 0 || len(p.ISR) != len(p.Replicas) {
				return fmt.Errorf("%s-%d has leader %d and ISR %v of %v", *t.Topic, p.Partition, p.Leader, p.ISR, p.Replicas)
			}
		}
	}
	return nil
}

func (c *Cluster) keepLogsOfFailure() {
	if !c.t.Failed() {
		return
	}
	dir, err := os.MkdirTemp("", "millrace-logs-")
	for i := 0; i < len(c.Brokers) && err == nil; i++ {
		b := c.Brokers[i]
		log := b.Log()
		c.t.Logf("the log of %v ends:\n%s", b, log[max(0, len(log)-2000):])
		err = os.WriteFile(filepath.Join(dir, fmt.Sprintf("broker-%d.log", b.ID)), []byte(log), 0o600)
	}
	if err != nil {
		c.t.Errorf("keep the brokers' logs: %v", err)
		return
	}
	c.t.Logf("the brokers' whole logs are in %s", dir)
}

// Ask sends one request to the broker at addr, on a new connection and without retries.
func Ask(ctx context.Context, addr string, request kmsg.Request) (kmsg.Response, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.DisableClientMetrics())
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.SeedBrokers()[0].Request(ctx, request)
}
