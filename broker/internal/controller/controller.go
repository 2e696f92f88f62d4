// Package controller keeps the cluster's metadata in Raft. A single broker is a cluster of one
// voter. Records never pass through here.
package controller

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/internal/durable"
)

const (
	heartbeatTimeout = time.Second
	electionWait     = 30 * time.Second
	proposeWait      = 10 * time.Second
	snapshotCommands = 1024 // between snapshots, and kept in the log behind one
	producerIDBlock  = 1000
)

// Config says where the controller lives.
type Config struct {
	Dir       string
	BrokerID  int32
	Bootstrap bool // whether it may found a cluster if Dir holds none
	Logger    *slog.Logger
}

// Controller is this broker's member of the Raft group. It is safe for concurrent use.
type Controller struct {
	raft   *raft.Raft
	fsm    *fsm
	store  *store
	logger *slog.Logger

	producerIDs struct {
		sync.Mutex
		next, end int64 // the unused part of a block that Raft has committed
	}
}

// Open returns once this member leads.
func Open(config Config) (*Controller, error) {
	raftConfig := newRaftConfig(config)
	// A member's address is its broker id. A lone voter dials nobody, so it needs no port.
	_, transport := raft.NewInmemTransport(raft.ServerAddress(raftConfig.LocalID))
	if err := prepare(config, raftConfig, transport); err != nil {
		return nil, err
	}
	store, snapshots, err := openStores(config.Dir, config.Logger)
	if err != nil {
		return nil, err
	}
	c := &Controller{fsm: new(fsm), store: store, logger: config.Logger}
	c.fsm.image.Store(new(metadata.Image))
	if c.raft, err = raft.NewRaft(raftConfig, c.fsm, store, store, snapshots, transport); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	if err := c.elect(raftConfig.LocalID); err != nil {
		return nil, errors.Join(err, c.stop())
	}
	return c, nil
}

func newRaftConfig(config Config) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = raft.ServerID(strconv.Itoa(int(config.BrokerID)))
	c.HeartbeatTimeout, c.ElectionTimeout = 2*heartbeatTimeout, 2*heartbeatTimeout // until elect
	c.SnapshotThreshold, c.TrailingLogs = snapshotCommands, snapshotCommands
	c.NoLegacyTelemetry = true
	errorLog := slog.NewLogLogger(config.Logger.Handler(), slog.LevelError)
	c.Logger = hclog.FromStandardLogger(errorLog, &hclog.LoggerOptions{Name: "raft", Level: hclog.Error})
	return c
}

func prepare(config Config, raftConfig *raft.Config, transport raft.Transport) error {
	path := filepath.Join(config.Dir, logFile)
	_, err := os.Stat(path)
	missing := errors.Is(err, fs.ErrNotExist)
	if missing && !config.Bootstrap {
		return fmt.Errorf("%s is missing, and with it the list of topics; restore it, or use another data directory", path)
	}
	if err := errors.Join(durable.MkdirAll(config.Dir), durable.RemoveTemporaries(config.Dir)); err != nil || !missing {
		return err
	}
	return bootstrap(config.Dir, raftConfig, transport)
}

// elect spares a lone voter its wait for a leader that cannot exist: when the heartbeat timeout is
// shortened, Raft looks at once whether it has passed.
func (c *Controller) elect(self raft.ServerID) error {
	members := c.raft.GetConfiguration().Configuration().Servers
	if len(members) != 1 || members[0].ID != self {
		return fmt.Errorf("the metadata is that of a cluster with the members %v, not of broker %s alone", members, self)
	}
	timeouts := c.raft.ReloadableConfig()
	timeouts.HeartbeatTimeout, timeouts.ElectionTimeout = heartbeatTimeout, heartbeatTimeout
	if err := c.raft.ReloadConfig(timeouts); err != nil {
		return err
	}
	select {
	case <-c.raft.LeaderCh():
		return nil
	case <-time.After(electionWait):
		return fmt.Errorf("the controller did not elect itself within %v; is its disk writable?", electionWait)
	}
}

// Image returns the current metadata.
func (c *Controller) Image() *metadata.Image { return c.fsm.image.Load() }

// Watch calls watcher with the current image, and then with each new one before anybody else sees it.
func (c *Controller) Watch(watcher func(*metadata.Image)) {
	c.fsm.mu.Lock()
	defer c.fsm.mu.Unlock()
	c.fsm.watcher = watcher
	watcher(c.Image())
}

// Propose returns the image that command led to, once it is durable. After REQUEST_TIMED_OUT the
// command may or may not take effect.
func (c *Controller) Propose(command metadata.Command) (*metadata.Image, error) {
	payload, err := json.Marshal(command)
	if err != nil {
		return nil, err
	}
	future := c.raft.Apply(commandFormat.Wrap(payload), proposeWait)
	if err := future.Error(); err != nil {
		return nil, refusal.New(kerr.RequestTimedOut, "the controller could not commit the change: %v", err)
	}
	result, _ := future.Response().(outcome)
	return result.image, result.err
}

// Register announces this start of the broker. Until then, Image may be out of date.
func (c *Controller) Register(self metadata.Broker) (*metadata.Image, error) {
	clusterID := uuid.New()
	return c.Propose(metadata.Command{RegisterBroker: &metadata.RegisterBroker{
		Broker: self, ClusterID: base64.RawURLEncoding.EncodeToString(clusterID[:]),
	}})
}

// NewProducerID returns an id that was never issued before, and never will be again.
func (c *Controller) NewProducerID() (int64, error) {
	ids := &c.producerIDs
	ids.Lock()
	defer ids.Unlock()
	if ids.next == ids.end {
		image, err := c.Propose(metadata.Command{ReserveProducerIDs: &metadata.ReserveProducerIDs{Count: producerIDBlock}})
		if err != nil {
			return 0, err
		}
		ids.next, ids.end = image.NextProducerID-producerIDBlock, image.NextProducerID
	}
	ids.next++
	return ids.next - 1, nil
}

// Close takes a snapshot, which shortens the next start, and stops.
func (c *Controller) Close() error {
	if c.raft.State() == raft.Leader {
		if err := c.raft.Snapshot().Error(); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
			c.logger.Warn("no metadata snapshot was taken; the Raft log holds every change", "error", err)
		}
	}
	return c.stop()
}

func (c *Controller) stop() error {
	close(c.store.closing)
	return errors.Join(c.raft.Shutdown().Error(), c.store.Close())
}
