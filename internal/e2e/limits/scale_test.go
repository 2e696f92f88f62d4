//go:build linux && !faults

package limits

import "time"

const (
	siegeTime    = time.Second
	stalledCount = 200
	leastRounds  = 2
)
