//go:build linux && !faults && !interop

package once

// The default scale suits every run of the tests.
const (
	defaultKills = 5
	brokerCount  = 1
)
