package server

import (
	"fmt"
	"net/netip"
	"sync"

	"github.com/millrace/millrace/internal/system"
)

// census counts the open connections.
type census struct {
	max, maxPerHost int64
	why             string // what set the limits, if the properties did not

	mu     sync.Mutex
	all    int64
	byHost map[netip.Addr]int64
}

// newCensus keeps a quarter of the process's descriptors from clients, who could otherwise leave the logs none.
func newCensus(config Config) *census {
	c := &census{max: config.MaxConnections, maxPerHost: config.MaxPerHost, byHost: map[netip.Addr]int64{}}
	if files := system.MaxOpenFiles(); files/4*3 < uint64(c.max) {
		spared := int64(files / 4 * 3)
		c.max, c.maxPerHost = spared, max(c.maxPerHost*spared/c.max, min(c.maxPerHost, spared/2))
		c.why = fmt.Sprintf(", as lowered to fit the limit of %d open files", files)
	}
	return c
}

func (c *census) enter(host netip.Addr) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.all >= c.max:
		return fmt.Errorf("max.connections are open, %d%s", c.max, c.why)
	case c.byHost[host] >= c.maxPerHost:
		return fmt.Errorf("max.connections.per.ip are open from its address, %d%s", c.maxPerHost, c.why)
	}
	c.all++
	c.byHost[host]++
	return nil
}

func (c *census) leave(host netip.Addr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.all--
	if c.byHost[host]--; c.byHost[host] == 0 {
		delete(c.byHost, host)
	}
}
