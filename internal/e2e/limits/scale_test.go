//go:build linux && !faults

package limits

import "time"

const (
	siegeTime    = 2 * time.Second
	stalledCount = 200
	leastRounds  = 2
)
