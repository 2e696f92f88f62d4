// Package controller keeps the cluster's metadata in Raft. The member that leads Raft is the
// controller. A single broker is a cluster of one voter. Records never pass through here.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/broker/internal/broadcast"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/peer"
)

// Protocols is the versions of the protocol between brokers, and of the commands, that this release
// speaks. A feature of a later version may be used only once Image.Protocol has reached it.
var Protocols = metadata.Versions{Min: 1, Max: metadata.SecurityProtocol}

const snapshotWait = time.Second

// Config says where the controller lives, and how it acts when it leads.
type Config struct {
	Dir       string
	ClusterID string // of the data directory; "" if it has joined none
	Node      *peer.Node
	Listener  net.Listener // of the cluster port; nil for a node that is alone

	Defaults       metadata.Defaults
	SessionTimeout time.Duration
	RebalanceEvery time.Duration // 0 for never

	// Expelled is called when the cluster no longer takes this start of the broker.
	Expelled func(error)
	Logger   *slog.Logger
}

// Controller is this broker's member of the Raft group. It is safe for concurrent use.
type Controller struct {
	config Config
	id     int32
	node   *peer.Node
	logger *slog.Logger
	fsm    *fsm

	stores     *stores                // nil while the member is blank; belongs to Join
	tookOver   bool                   // as the sole survivor; belongs to Join
	group      atomic.Pointer[group]  // nil until Raft runs
	clusterID  atomic.Pointer[string] // known before the image is
	office     atomic.Pointer[office] // nil unless this is the controller, with all earlier commands applied
	tookOffice broadcast.Signal
	previous   atomic.Pointer[contact]

	// What the files said before Raft ran. It applies no command until it has a leader.
	storedBrokers *metadata.Image
	storedIndex   atomic.Uint64
	expelled      atomic.Bool

	membership sync.Mutex       // held while Raft's members are changed
	session    metadata.Session // set by Join

	closing context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	producerIDs struct {
		sync.Mutex
		next, end int64 // the unused part of a block that Raft has committed
	}
}

// Open checks what is stored, and begins to answer on the cluster port. Raft starts with Join.
func Open(config Config) (*Controller, error) {
	c := &Controller{config: config, id: config.Node.Self().ID, node: config.Node, logger: config.Logger}
	c.fsm = newFSM(c.observe)
	c.clusterID.Store(&config.ClusterID)
	var err error
	c.stores, err = openStores(config.Dir, config.Logger)
	switch _, blank := errors.AsType[blank](err); {
	case err != nil && c.node.IsAlone() && (!blank || config.ClusterID != ""):
		return nil, err
	case err != nil && !blank:
		return nil, fmt.Errorf("%w; if the other members are well, remove %s, and the metadata is copied from them", err, config.Dir)
	}
	c.closing, c.stop = context.WithCancel(context.Background())
	c.node.Handle(peer.KindVet, peer.JSON(c.vet))
	c.node.Handle(peer.KindAdmit, peer.JSON(c.admit))
	c.node.Handle(peer.KindPropose, peer.JSON(c.commitForPeer))
	c.node.Handle(peer.KindHeartbeat, peer.JSON(c.hear))
	c.node.Handle(peer.KindAwait, peer.JSON(c.awaitForPeer))
	c.node.Handle(peer.KindIndex, peer.JSON(c.currentIndex))
	stored := c.stores.members()
	if c.storedBrokers = new(metadata.Image); c.stores != nil {
		c.storedBrokers = c.stores.brokers
		c.storedIndex.Store(max(c.stores.last, c.stores.admitted))
	}
	c.node.Serve(config.Listener, func() peer.Standing {
		s := peer.Standing{ClusterID: cmp.Or(*c.clusterID.Load(), c.Image().ClusterID), Members: stored, Controller: c.office.Load() != nil}
		s.Index = c.storedIndex.Load()
		if g := c.group.Load(); g != nil {
			s.Members, s.Index = len(g.servers()), max(s.Index, g.LastIndex())
		}
		return s
	})
	return c, nil
}

// Image returns the current metadata. Until Join has returned, it may be out of date.
func (c *Controller) Image() *metadata.Image { return c.fsm.image.Load() }

// Session names this start of the broker, once Join has returned.
func (c *Controller) Session() metadata.Session { return c.session }

// Leader returns the controller's id, or metadata.NoLeader.
func (c *Controller) Leader() int32 {
	g := c.group.Load()
	if g == nil {
		return metadata.NoLeader
	}
	_, id := g.LeaderWithID()
	return peer.BrokerID(id)
}

// Members returns how many brokers the cluster has, or will once those in the settings have joined.
func (c *Controller) Members() int {
	image := c.Image()
	count := len(image.Brokers)
	for _, id := range c.node.Self().Listed {
		if _, known := image.Brokers[id]; !known && !image.WasRemoved(id) {
			count++
		}
	}
	return count
}

// Watch calls watcher with the current image, and then with each new one before anybody else sees it.
// Nil ends that.
func (c *Controller) Watch(watcher func(*metadata.Image)) {
	c.fsm.mu.Lock()
	defer c.fsm.mu.Unlock()
	if c.fsm.watcher = watcher; watcher != nil {
		watcher(c.Image())
	}
}

// Close takes a snapshot, which shortens the next start, and stops. Join must have returned.
func (c *Controller) Close() error {
	if g := c.group.Load(); g != nil && c.Image().Index > 0 {
		taken := make(chan struct{})
		c.running.Go(func() {
			defer close(taken)
			_ = g.wait(g.Snapshot()) // the Raft log holds every change
		})
		pause(context.Background(), snapshotWait, taken) // on a failing disk Raft waits until it is stopped
	}
	return c.halt()
}

func (c *Controller) halt() (err error) {
	c.stop()
	if g := c.group.Load(); g != nil {
		err = g.shutDown()
	}
	c.running.Wait()
	err = errors.Join(err, c.node.Close())
	if c.stores != nil {
		err = errors.Join(err, c.stores.log.Close())
	}
	return err
}

// pause reports whether the time passed, or wake fired, before ctx ended.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
