package broker

import (
	"context"
	"fmt"
	"net"
)

// Dial connects a client in the broker's own process to Addr, or to a member at the address that Metadata
// gives. The client speaks Kafka's plain protocol, needs neither TLS nor a login, and has every right: where
// the main listener is guarded or is not the only one, the connection stays within the process or goes
// through the cluster port.
func (b *Broker) Dial(ctx context.Context, addr string) (net.Conn, error) { return b.dial(ctx, addr) }

func (a *assembly) dialAsInsider(ctx context.Context, addr string) (net.Conn, error) {
	if !a.config.guardsMainPort() && len(a.config.Listeners) == 0 {
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	}
	switch id, found := a.memberAt(addr); {
	case !found:
		return nil, fmt.Errorf("no member of the cluster advertises %s", addr)
	case id != a.config.ID:
		return a.node.DialAsClient(ctx, id)
	}
	near, far := net.Pipe()
	go a.server.Adopt(far)
	return near, nil
}

func (a *assembly) memberAt(addr string) (id int32, found bool) {
	if addr == a.addr || addr == a.mainAdvertise {
		return a.config.ID, true
	}
	image := a.parts.Controller.Image()
	for id, member := range image.Brokers {
		if at := image.InsideAddress(member); (address{at.Host, int(at.Port)}).String() == addr {
			return id, true
		}
	}
	return 0, false
}
