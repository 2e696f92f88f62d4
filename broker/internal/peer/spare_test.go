package peer

import (
	"testing"
	"time"
)

func TestALargeBufferIsKeptOnlyWhileItIsNeeded(t *testing.T) {
	var s spare
	now := time.Now()
	for i, step := range []struct {
		after          time.Duration
		used, capacity int
		kept           bool
	}{
		{0, 10, alwaysKeptBytes, true},
		{time.Hour, 10, alwaysKeptBytes, true},
		{time.Hour, 8 << 20, 8 << 20, true},
		{keptUnneeded, 10, 8 << 20, true},
		{keptUnneeded, 2 << 20, 8 << 20, true},
		{keptUnneeded, 10, 8 << 20, true},
		{1, 10, 8 << 20, false},
		{0, maxKeptBytes + 1, maxKeptBytes + 1, false},
	} {
		now = now.Add(step.after)
		if s.keep(make([]byte, step.used, step.capacity), now); (s.bytes != nil) != step.kept {
			t.Errorf("step %d: kept is %v", i, s.bytes != nil)
		}
	}
}
