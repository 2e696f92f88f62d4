//go:build linux && (faults || interop)

package once

const (
	defaultKills = 200
	brokerCount  = 3
)
