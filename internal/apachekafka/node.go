package apachekafka

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/IBM/sarama"
	"github.com/magiconair/properties"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/testrig"
)

const (
	clusterID    = "bWlsbHJhY2UtaW50ZXJvcA" // any 16 bytes, in base64
	startTimeout = 3 * time.Minute
	stopTimeout  = time.Minute
)

// Node is one Kafka server. It keeps its address and data through restarts. Its methods are for
// one goroutine at a time.
type Node struct {
	id        int
	addr      string
	listeners map[string]string // addresses by name
	dir       string
	jvm       []string
	process   *testrig.Process // nil until the first Start
}

func (n *Node) propertiesFile() string { return filepath.Join(n.dir, "server.properties") }

func (n *Node) format(settings map[string]string) error {
	if err := os.WriteFile(n.propertiesFile(), []byte(properties.LoadMap(settings).String()), 0o600); err != nil {
		return err
	}
	_, err := storageTool.Run("", "format", "--cluster-id", clusterID, "--config", n.propertiesFile())
	return err
}

// Start starts a node that was stopped or killed, and returns once it serves clients.
func (n *Node) Start() error {
	cmd, err := server.command(kafkaPom, n.jvm, n.propertiesFile())
	if err != nil {
		return err
	}
	if n.process, err = testrig.Start(cmd); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for !n.serves(ctx) {
		select {
		case <-n.process.Done():
			return fmt.Errorf("node %d exited while starting:\n%s", n.id, n.process.Stderr())
		case <-ctx.Done():
			return fmt.Errorf("node %d did not serve within %s:\n%s", n.id, startTimeout, n.process.Stderr())
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}

// serves reports whether the node lists itself as a live broker.
func (n *Node) serves(ctx context.Context) bool {
	config := kafkaclient.Access{}.Config(ctx)
	broker := sarama.NewBroker(n.addr)
	if err := broker.Open(config); err != nil {
		return false
	}
	defer func() { _ = broker.Close() }()
	metadata, err := broker.GetMetadata(sarama.NewMetadataRequest(config.Version, nil))
	return err == nil && slices.ContainsFunc(metadata.Brokers, func(b *sarama.Broker) bool { return b.Addr() == n.addr })
}

// Stop shuts the node down in good order: it hands its partitions to other leaders first.
func (n *Node) Stop() error {
	n.process.Signal(syscall.SIGTERM)
	_, err := n.process.Wait(stopTimeout)
	return err
}

// Kill ends the node with SIGKILL.
func (n *Node) Kill() {
	if n.process != nil {
		n.process.Kill()
	}
}
