package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/millrace/millrace/broker/internal/metadata"
)

// HandleClients sets what serves the connections of DialAsClient. It returns when it is done with one.
func (n *Node) HandleClients(serve func(net.Conn)) { n.clients.Store(&serve) }

// DialAsClient returns a connection to another member that carries Kafka's protocol. The secret vouches for it.
func (n *Node) DialAsClient(ctx context.Context, id int32) (net.Conn, error) {
	f, other, err := n.dial(ctx, id, kindClient)
	if err != nil {
		return nil, err
	}
	if other.Protocols.Max < metadata.SecurityProtocol { // it would take Kafka's requests for the cluster's
		_ = f.Close()
		return nil, fmt.Errorf("broker %d must be upgraded before it takes clients through the cluster port", id)
	}
	if err := f.SetDeadline(time.Time{}); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f.secured, nil
}

func (n *Node) serveClient(f *framer) {
	if serve := n.clients.Load(); serve != nil && f.SetDeadline(time.Time{}) == nil {
		(*serve)(f.secured)
	}
}
