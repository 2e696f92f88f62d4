// Package apachekafka runs a real Apache Kafka, and its command-line tools, on loopback for tests.
// It needs Java 17 or later, and Maven for the first download.
package apachekafka

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/internal/testrig"
)

// Config describes a cluster. Its zero value is a single node with Kafka's defaults.
type Config struct {
	// Nodes is the number of nodes, each both broker and KRaft controller. Three outlive the loss of one.
	Nodes int
	// Listeners are further ones beside PLAINTEXT, each named as its protocol: SSL, SASL_PLAINTEXT or SASL_SSL.
	Listeners []string
	// Properties are added to each node's server.properties.
	Properties map[string]string
	// Production runs the nodes as kafka-server-start.sh would, with a heap of 1 GiB and Kafka's own timers.
	// Otherwise they are small, and quick to start and to fail over.
	Production bool
	// Parent is where the cluster's folder is made. Unset: the temporary folder.
	Parent string
}

// forTests gives a small heap, no idle waits, and a dead broker noticed in seconds.
var forTests = map[string]string{
	"log.cleaner.dedupe.buffer.size":   "8388608",
	"group.initial.rebalance.delay.ms": "0",
	"broker.heartbeat.interval.ms":     "500",
	"broker.session.timeout.ms":        "5000",
}

// Cluster is a running Apache Kafka. Its nodes have the ids 1, 2, and so on.
type Cluster struct {
	dir   string
	ports []testrig.Port
	nodes []*Node
}

// Start formats and starts a cluster, and returns once every node serves clients.
func Start(config Config) (*Cluster, error) {
	c, err := Format(config)
	if err != nil {
		return nil, err
	}
	if err := c.Start(); err != nil {
		c.Close()
		return nil, fmt.Errorf("start Apache Kafka: %w", err)
	}
	return c, nil
}

// Format prepares a cluster in a new folder, and starts no node.
func Format(config Config) (*Cluster, error) {
	dir, err := os.MkdirTemp(config.Parent, "apache-kafka-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	if err := c.format(config); err != nil {
		c.Close()
		return nil, fmt.Errorf("format Apache Kafka: %w", err)
	}
	return c, nil
}

func (c *Cluster) format(config Config) error {
	for range max(config.Nodes, 1) {
		if err := c.addNode(config.Listeners); err != nil {
			return err
		}
	}
	return c.together(func(node *Node) error {
		properties := c.properties(node)
		node.jvm = productionJVM
		if !config.Production {
			node.jvm = smallJVM
			maps.Copy(properties, forTests)
		}
		maps.Copy(properties, config.Properties)
		return node.format(properties)
	})
}

// Start starts every node, together, since none comes up without a quorum.
func (c *Cluster) Start() error { return c.together((*Node).Start) }

func (c *Cluster) together(job func(*Node) error) error {
	var jobs errgroup.Group
	for _, node := range c.nodes {
		jobs.Go(func() error { return job(node) })
	}
	return jobs.Wait()
}

func (c *Cluster) addNode(further []string) error {
	addrs := map[string]string{}
	for _, listener := range append([]string{"PLAINTEXT", "CONTROLLER"}, further...) {
		port, err := testrig.ReservePort()
		if err != nil {
			return err
		}
		c.ports = append(c.ports, port)
		addrs[listener] = port.Addr
	}
	id := len(c.nodes) + 1
	node := &Node{id: id, addr: addrs["PLAINTEXT"], listeners: addrs, dir: filepath.Join(c.dir, strconv.Itoa(id))}
	c.nodes = append(c.nodes, node)
	return os.Mkdir(node.dir, 0o750)
}

func (c *Cluster) properties(node *Node) map[string]string {
	var voters []string
	for _, voter := range c.nodes {
		voters = append(voters, fmt.Sprintf("%d@%s", voter.id, voter.listeners["CONTROLLER"]))
	}
	var forClients []string
	for listener, addr := range node.listeners {
		if listener != "CONTROLLER" {
			forClients = append(forClients, listener+"://"+addr)
		}
	}
	advertised := strings.Join(forClients, ",")
	copies := strconv.Itoa(min(len(c.nodes), 3))
	return map[string]string{
		"process.roles":                  "broker,controller",
		"node.id":                        strconv.Itoa(node.id),
		"listeners":                      advertised + ",CONTROLLER://" + node.listeners["CONTROLLER"],
		"advertised.listeners":           advertised,
		"controller.listener.names":      "CONTROLLER",
		"listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL",
		"controller.quorum.voters":       strings.Join(voters, ","),
		"log.dirs":                       filepath.Join(node.dir, "logs"),

		"offsets.topic.num.partitions":             "1",
		"offsets.topic.replication.factor":         copies,
		"transaction.state.log.num.partitions":     "1",
		"transaction.state.log.replication.factor": copies,
		"transaction.state.log.min.isr":            "1",
	}
}

// Node returns the node that has the given broker id.
func (c *Cluster) Node(id int) *Node { return c.nodes[id-1] }

// Addr returns the address on which the first node serves clients.
func (c *Cluster) Addr() string { return c.nodes[0].addr }

// AddrOf returns the address of one of the first node's further listeners.
func (c *Cluster) AddrOf(listener string) string { return c.nodes[0].listeners[listener] }

// Addrs returns every node's address for clients.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, node := range c.nodes {
		addrs = append(addrs, node.addr)
	}
	return addrs
}

// PIDs returns the process ids of a running cluster.
func (c *Cluster) PIDs() []int {
	var pids []int
	for _, node := range c.nodes {
		pids = append(pids, node.process.PID())
	}
	return pids
}

// Kill ends every node with SIGKILL.
func (c *Cluster) Kill() {
	for _, node := range c.nodes {
		node.Kill()
	}
}

// Close kills the nodes and removes their data.
func (c *Cluster) Close() {
	c.Kill()
	for _, port := range c.ports {
		port.Release()
	}
	_ = os.RemoveAll(c.dir) // at worst, a temporary folder stays
}
