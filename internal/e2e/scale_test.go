//go:build linux && !faults

package e2e

import "time"

// The default scale suits every run of the tests.
const (
	trials         = 1 // seeds for each randomised test
	stride         = 7 // a sweep visits every so-manieth point
	silence        = 300 * time.Millisecond
	smallDiskBytes = 8 << 20
	memoryLimit    = 8 << 20
)
