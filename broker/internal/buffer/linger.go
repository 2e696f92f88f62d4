package buffer

import (
	"sync/atomic"
	"time"
)

// Patience is how long one client may keep shared memory to itself while others wait for it.
const Patience = 10 * time.Second

const recheckGap = time.Second

// WhenWanted calls giveUp once, as soon as wait has passed and wanted is true, unless stop comes first.
func WhenWanted(wait time.Duration, wanted func() bool, giveUp func()) (stop func()) {
	var stopped atomic.Bool
	var check func()
	check = func() {
		switch {
		case stopped.Load():
		case wanted():
			giveUp()
		default:
			time.AfterFunc(recheckGap, check)
		}
	}
	first := time.AfterFunc(wait, check)
	return func() {
		stopped.Store(true)
		first.Stop()
	}
}
