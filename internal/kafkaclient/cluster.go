package kafkaclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

// lookupTimeout is how long one silent broker keeps us from asking the next.
const lookupTimeout = 5 * time.Second

// Cluster is a set of connections for one goroutine. Unlike sarama.Client it neither retries nor
// sleeps, a context interrupts each call, and no call waits behind another goroutine's long poll.
type Cluster struct {
	access       Access
	seeds        []string
	addrs        []string // to ask, in order: the last that answered is first
	configure    func(*sarama.Config)
	links        map[string]link
	coordinators map[coordinated]Node
}

// Node is a broker.
type Node struct {
	ID   int32
	Addr string
}

type link struct {
	broker *sarama.Broker
	cut    context.CancelFunc
}

// connected is false after a failed login, whose error code Sarama would give to every later call.
func (l link) connected() bool {
	connected, _ := l.broker.Connected()
	return connected
}

// Cluster connects to nothing yet. configure, if not nil, adjusts each connection's settings.
func (a Access) Cluster(seeds []string, configure func(*sarama.Config)) *Cluster {
	return &Cluster{
		access: a, seeds: seeds, addrs: slices.Clone(seeds), configure: configure,
		links: map[string]link{}, coordinators: map[coordinated]Node{},
	}
}

// Clone returns a Cluster for another goroutine, which knows the same brokers.
func (c *Cluster) Clone() *Cluster {
	clone := c.access.Cluster(c.seeds, c.configure)
	clone.addrs = slices.Clone(c.addrs)
	return clone
}

// Access is for a connection beside the Cluster's own. Any goroutine may call it.
func (c *Cluster) Access() Access { return c.access }

// Close closes the connections.
func (c *Cluster) Close() {
	for addr := range c.links {
		c.hangUp(addr)
	}
}

// Ask lends ask the connection to one broker. Any error but the sarama.KError of an answer closes that connection.
func (c *Cluster) Ask(ctx context.Context, addr string, timeout time.Duration, ask func(*sarama.Broker) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	l, err := c.connect(addr)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %v", timeout))
	defer cancel()
	spare := context.AfterFunc(ctx, l.cut)
	err = c.access.Explain(ask(l.broker))
	intact := spare()
	if intact && (err == nil || errors.As(err, new(sarama.KError)) && l.connected()) {
		return err
	}
	c.hangUp(addr)
	if err == nil {
		return nil
	}
	if !intact {
		err = context.Cause(ctx)
	}
	return fmt.Errorf("broker %s: %w", addr, err)
}

// askAny asks one broker after another, until one gives no error.
func (c *Cluster) askAny(ctx context.Context, ask func(*sarama.Broker) error) (first error) {
	for range c.addrs {
		err := c.Ask(ctx, c.addrs[0], lookupTimeout, ask)
		if err == nil || ctx.Err() != nil {
			return err
		}
		// A broker's answer says more than another's silence.
		if first == nil || errors.As(err, new(sarama.KError)) || Denial(err) != nil {
			first = err
		}
		c.Rotate()
	}
	return first
}

// Rotate makes another broker the first to be asked, for when this one's answer may be out of date.
func (c *Cluster) Rotate() { c.addrs = append(c.addrs[1:], c.addrs[0]) }

// remember keeps the cluster's present members beside the seeds, which may all be down.
func (c *Cluster) remember(members []Node) {
	others := slices.Clone(c.seeds)
	for _, member := range members {
		others = append(others, member.Addr)
	}
	c.addrs = c.addrs[:1]
	for _, addr := range others {
		if !slices.Contains(c.addrs, addr) {
			c.addrs = append(c.addrs, addr)
		}
	}
}

func (c *Cluster) connect(addr string) (link, error) {
	if l, open := c.links[addr]; open {
		return l, nil
	}
	ctx, cut := context.WithCancel(context.Background())
	config := c.access.Config(ctx)
	if c.configure != nil {
		c.configure(config)
	}
	config.Net.ReadTimeout = 24 * time.Hour // each call has its own limit
	broker, err := Open(ctx, addr, config)
	if err != nil {
		cut()
		return link{}, fmt.Errorf("broker %s: %w", addr, err)
	}
	c.links[addr] = link{broker, cut}
	return c.links[addr], nil
}

func (c *Cluster) hangUp(addr string) {
	l := c.links[addr]
	delete(c.links, addr)
	l.cut()
	_ = l.broker.Close() // it is cut already
}

// Refusal returns an error code as an error, or nil for none.
func Refusal(code sarama.KError) error {
	if code == sarama.ErrNoError {
		return nil
	}
	return code
}

// IsAny reports whether err holds one of the codes.
func IsAny(err error, codes ...sarama.KError) bool {
	return slices.ContainsFunc(codes, func(code sarama.KError) bool { return errors.Is(err, code) })
}

// Lasting reports whether err is a refusal that stays until somebody changes a setting or a permission.
func Lasting(err error) bool {
	return Denial(err) != nil || IsAny(err, sarama.ErrTopicAuthorizationFailed, sarama.ErrGroupAuthorizationFailed, sarama.ErrClusterAuthorizationFailed,
		sarama.ErrInvalidTopic, sarama.ErrInvalidGroupId, sarama.ErrInvalidSessionTimeout, sarama.ErrInconsistentGroupProtocol,
		sarama.ErrUnsupportedVersion)
}
