package broker_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/broker/internal/controller"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/internal/componenttest"
)

func dialInside(t *testing.T, b *broker.Broker, addr string) *conn {
	t.Helper()
	socket, err := b.Dial(t.Context(), addr)
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return &conn{t: t, Conn: socket}
}

// expectInsidersReachAll starts three members, and uses each from the first one's process.
func expectInsidersReachAll(c *cluster) {
	t := c.t
	for id, config := range c.configs {
		c.running[id] = launch(t, config)
	}
	for _, r := range c.running {
		eventually(t, "the broker to serve", func() bool { return r.log.has("the broker is serving") })
	}
	first := c.running[1].broker
	own := dialInside(t, first, first.Addr())
	eventually(t, "every member", func() bool { return len(own.metadata().Brokers) == 3 })
	for i, addr := range addresses(own.metadata()) {
		c.running[int32(i+1)].conn = dialInside(t, first, addr)
	}
	c.createOn("logs", []int32{3})
	c.running[3].produce("logs", batch("inside"))
	c.running[3].expectLog("logs", "0:inside")
	eventually(t, "a coordinator", func() bool { return own.findTransactions("sink").ErrorCode == 0 })
	found := own.findTransactions("sink")
	equal(t, "its host", found.Host, own.metadata().Brokers[found.NodeID-1].Host)
	_, err := first.Dial(t.Context(), freeAddr(t))
	equal(t, "another address is refused", err != nil, true)
}

func TestAClientInTheProcessReachesEveryGuardedMember(t *testing.T) {
	file, _ := componenttest.Identity(t)
	c := planCluster(t, 3)
	for id, config := range c.configs {
		config = guard(config)
		config.TLS = &broker.TLS{CertFile: string(file), ClientCAFile: string(file)}
		c.configs[id] = config
	}
	expectInsidersReachAll(c)
}

func TestAClientInTheProcessTellsApartMembersWithOneAddress(t *testing.T) {
	c, shared := planCluster(t, 3, "transaction.state.log.num.partitions=1"), freeAddr(t)
	for id, config := range c.configs {
		config.Advertise, config.Listeners = shared, []broker.Listener{{Name: "outer", Listen: freeAddr(t), Advertise: shared}}
		c.configs[id] = config
	}
	expectInsidersReachAll(c)
	reports := 0
	for _, r := range c.running {
		reports += r.log.count("listener sends clients to the same address")
	}
	equal(t, "the further listeners' address is reported", reports > 0, true)
}

// Before version 12 a fetch's reply can end in records.
func TestAClientInTheProcessGoesOnAfterAnOldFetch(t *testing.T) {
	b := startWith(t, guard(newConfig(t))).broker
	c := dialInside(t, b, b.Addr())
	c.create("logs")
	c.produce("logs", batch("first"))
	fetch := fetchRequest("logs", 0)
	fetch.Version = 11
	c.ask(fetch)
	must(t, c.SetWriteDeadline(time.Now().Add(patience/2))) // the broker would free itself after 30 s
	c.produce("logs", batch(padded("large", 100_000)))
}

func TestAnOlderMemberTakesNoInsidersAndHoldsListenersBack(t *testing.T) {
	c, current := planCluster(t, 3), controller.Protocols
	defer func() { controller.Protocols = current }()
	controller.Protocols.Max = metadata.SecurityProtocol - 1
	c.start(all...)
	c.stop(3)
	controller.Protocols = current

	config := guard(c.configs[3])
	r := launch(t, config)
	eventually(t, "the broker to serve", func() bool { return r.log.has("the broker is serving") })
	_, err := r.broker.Dial(t.Context(), c.configs[1].Listen)
	equal(t, "the refusal", fmt.Sprint(err), "broker 1 must be upgraded before it takes clients through the cluster port")
	must(t, r.broker.Close())

	config.Listeners, config.Logger = []broker.Listener{{Name: "outer", Listen: freeAddr(t)}}, slog.New(slog.DiscardHandler)
	b, err := broker.Start(config)
	if err == nil { // it had to wait for a controller
		select {
		case err = <-b.Failed():
		case <-time.After(patience):
		}
		must(t, b.Close())
	}
	equal(t, fmt.Sprint(err, " names the cause"), strings.Contains(fmt.Sprint(err), "listener blocks must wait"), true)
}
