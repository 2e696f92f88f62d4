//go:build linux && faults

package cluster

const (
	leastFaults = 200
	leaderKills = 30

	awaitMovers = true
)
