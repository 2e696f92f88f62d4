package broker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	maxMembers     = 100
	minSecretBytes = 16
)

func (c Config) clusterListen() string { return cmp.Or(c.ClusterListen, c.Members[c.ID]) }

func (c Config) checkCluster(problem func(field, message string, warning bool)) {
	if len(c.Members) == 0 {
		return
	}
	remote := c.checkMembers(func(message string) { problem("cluster.members", message, false) })
	if len(c.Members) == 2 {
		problem("cluster.members", "a cluster of two has no majority when either is down; three survive a failure", true)
	}
	if c.ClusterListen != "" {
		listen, err := parseAddress(c.ClusterListen)
		if err != nil {
			problem("cluster.listen", err.Error(), false)
		}
		remote = remote || err == nil && !listen.isLoopback()
	}
	if slices.ContainsFunc(c.listeners(), func(l Listener) bool { return l.Listen == c.clusterListen() }) {
		problem("cluster.members", fmt.Sprintf("%s is where this broker listens for clients; members holds the cluster ports, which are others", c.clusterListen()), false)
	}
	switch {
	case remote && strings.TrimSpace(c.Secret) == "":
		problem("cluster.secret", "a cluster that reaches beyond loopback needs a secret; make one with: openssl rand -hex 32", false)
	case remote && len(c.Secret) < minSecretBytes:
		problem("cluster.secret", fmt.Sprintf("a secret of fewer than %d bytes can be guessed by whoever reaches the cluster port", minSecretBytes), true)
	}
	clients, err := parseAddress(cmp.Or(c.Advertise, c.listen()))
	if own, unknown := parseAddress(c.Members[c.ID]); err == nil && unknown == nil && len(c.Listeners) == 0 && clients.isLoopback() && !own.isLoopback() && !own.isWildcard() {
		problem("listen", fmt.Sprintf("clients are sent to %s, which those on other hosts cannot reach; set listen", clients), true)
	}
}

// checkMembers reports whether any is beyond loopback.
func (c Config) checkMembers(problem func(message string)) (remote bool) {
	ids, owners := slices.Sorted(maps.Keys(c.Members)), map[address]int32{}
	switch {
	case len(ids) > maxMembers:
		problem(fmt.Sprintf("a cluster has at most %d members, not %d", maxMembers, len(ids)))
		return false
	case ids[0] < 0:
		problem(fmt.Sprintf("a broker's id must be 0 or more, not %d", ids[0]))
	case !slices.Contains(ids, c.ID):
		problem(fmt.Sprintf("this broker's id is %d, and members lists %v; add it there, or set id", c.ID, ids))
	}
	for _, id := range ids {
		a, err := parseAddress(c.Members[id])
		switch other, taken := owners[a]; {
		case err != nil:
			problem(fmt.Sprintf("broker %d: %v", id, err))
		case a.isWildcard() || a.port == 0:
			problem(fmt.Sprintf("broker %d: the others cannot dial %q; name a host and a port that they reach", id, c.Members[id]))
		case taken:
			problem(fmt.Sprintf("brokers %d and %d both have the address %s", other, id, a))
		default:
			owners[a], remote = id, remote || !a.isLoopback()
		}
	}
	return remote
}
