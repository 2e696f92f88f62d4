//go:build linux && !faults

package cluster

// The default scale suits every run of the tests.
const (
	leastFaults = 0 // but always one of each kind
	leaderKills = 4
	// awaitMovers has each fault wait until the movers commit again.
	awaitMovers = false
)
