//go:build linux && faults

package limits

import "time"

const (
	siegeTime    = 75 * time.Second // so that the broker cuts the stalled twice, and they come back
	stalledCount = 2000
	leastRounds  = 10
)
