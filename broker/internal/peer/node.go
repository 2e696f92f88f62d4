// Package peer connects brokers through their cluster ports: Raft, requests to the controller and
// followers' fetches. docs/formats/cluster-protocol.md describes the bytes.
package peer

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/time/rate"

	"github.com/millrace/millrace/broker/internal/metadata"
)

// Greeting is what each end of a connection first says of itself.
type Greeting struct {
	ID          int32             `json:"id"`
	Incarnation uuid.UUID         `json:"incarnation"`
	DirectoryID uuid.UUID         `json:"directory_id"`
	Addr        string            `json:"addr"`
	Listed      []int32           `json:"listed"` // the members in its settings
	Protocols   metadata.Versions `json:"protocols"`
	Standing
}

// Standing is the part of a Greeting that changes.
type Standing struct {
	ClusterID  string `json:"cluster_id"`
	Members    int    `json:"members"`    // in its Raft group; 0 if it has none
	Controller bool   `json:"controller"` // it is that
	Index      uint64 `json:"index"`      // how far it knows the Raft log to reach; 0 if it has no Raft state
}

// IsEmpty reports whether the broker has never been part of a cluster.
func (s Standing) IsEmpty() bool { return s.ClusterID == "" && s.Members == 0 }

// IsForeign reports whether two brokers belong to different clusters.
func (s Standing) IsForeign(other Standing) bool {
	return s.ClusterID != "" && other.ClusterID != "" && s.ClusterID != other.ClusterID
}

// Config says who a Node is, and who the others are.
type Config struct {
	ID          int32
	DirectoryID uuid.UUID
	Members     map[int32]string // empty for a cluster of one, which has no port
	Secret      string
	Protocols   metadata.Versions
	Logger      *slog.Logger
}

// Node is this broker's end of the cluster's connections. It is safe for concurrent use.
type Node struct {
	self     Greeting
	standing func() Standing
	members  map[int32]string
	tls      *tls.Config
	logger   *slog.Logger
	warnings rate.Sometimes

	learned  sync.Map // the addresses, by id, of brokers that are not in members
	moved    sync.Map // addresses that win over those in members
	handlers sync.Map // by Kind
	claimant atomic.Pointer[Greeting]
	stream   atomic.Pointer[stream]
	clients  atomic.Pointer[func(net.Conn)]

	listener net.Listener
	closing  context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// New returns a node that neither answers nor dials until Serve.
func New(config Config) (n *Node, err error) {
	n = &Node{
		self: Greeting{
			ID: config.ID, Incarnation: uuid.New(), DirectoryID: config.DirectoryID, Addr: config.Members[config.ID],
			Listed: slices.Sorted(maps.Keys(config.Members)), Protocols: config.Protocols,
		},
		standing: func() Standing { return Standing{} },
		members:  config.Members, logger: config.Logger, warnings: rate.Sometimes{Interval: 10 * time.Second},
	}
	n.closing, n.stop = context.WithCancel(context.Background())
	if !n.IsAlone() {
		n.tls, err = newTLSConfig(strings.TrimSpace(config.Secret)) // as read from a file
	}
	return n, err
}

// IsAlone reports whether the broker has no cluster port.
func (n *Node) IsAlone() bool { return len(n.members) == 0 }

// Self returns what this node says of itself.
func (n *Node) Self() Greeting {
	self := n.self
	self.Standing = n.standing()
	return self
}

// Learn takes note of a broker's address. The one in the settings, if there is one, still wins.
func (n *Node) Learn(id int32, addr string) { n.learned.Store(id, addr) }

// Redirect takes note that a broker has left the address that it had, and that the settings may
// still give. "" undoes that.
func (n *Node) Redirect(id int32, addr string) { n.moved.Store(id, addr) }

// Addr returns where a broker is dialled, or "".
func (n *Node) Addr(id int32) string {
	in := func(addrs *sync.Map) string {
		value, _ := addrs.Load(id)
		addr, _ := value.(string)
		return addr
	}
	return cmp.Or(in(&n.moved), n.members[id], in(&n.learned))
}

// CheckPeer refuses a broker with which this one may exchange nothing but greetings.
func (n *Node) CheckPeer(other Greeting) error {
	self := n.Self()
	switch {
	case self.IsForeign(other.Standing):
		return fmt.Errorf("broker %d belongs to cluster %s, and this one to cluster %s", other.ID, other.ClusterID, self.ClusterID)
	case max(self.Protocols.Min, other.Protocols.Min) > min(self.Protocols.Max, other.Protocols.Max):
		return fmt.Errorf("broker %d speaks protocol versions %d to %d, and this one %d to %d; upgrade the older of the two",
			other.ID, other.Protocols.Min, other.Protocols.Max, self.Protocols.Min, self.Protocols.Max)
	}
	return nil
}

// Claimant returns the last controller of another cluster that has dialled this node, or nil.
func (n *Node) Claimant() *Greeting { return n.claimant.Load() }

// Close ends every connection that others have made, and waits for their handlers.
func (n *Node) Close() (err error) {
	n.stop()
	if n.listener != nil {
		err = n.listener.Close()
	}
	n.running.Wait()
	return err
}
