package broker

import (
	"context"
	"fmt"
	"net"
)

// Dial connects a client in the broker's own process to Addr, or to a member at the address that Metadata
// gives. The client speaks Kafka's plain protocol, needs neither TLS nor a login, and has every right: where
// the main listener is guarded, the connection stays within the process or goes through the cluster port.
func (b *Broker) Dial(ctx context.Context, addr string) (net.Conn, error) { return b.dial(ctx, addr) }

func (a *assembly) dialAsInsider(ctx context.Context, addr string) (net.Conn, error) {
	if !a.config.guardsMainPort() {
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	}
	if addr == a.addr || addr == a.mainAdvertise {
		near, far := net.Pipe()
		go a.server.Adopt(far)
		return near, nil
	}
	for id, member := range a.parts.Controller.Image().Brokers {
		if (address{member.Host, int(member.Port)}).String() == addr {
			return a.node.DialAsClient(ctx, id)
		}
	}
	return nil, fmt.Errorf("no member of the cluster advertises %s", addr)
}
