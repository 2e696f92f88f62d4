package main

import (
	"strings"
	"testing"
)

func TestChurnCountsElections(t *testing.T) {
	seen := func(controller, epoch int32, isr ...int32) view {
		return view{controller: controller, partitions: []partitionView{{epoch: epoch, isr: isr}}}
	}
	for name, c := range map[string]struct {
		views                     []view
		logged, elections, shifts int
	}{
		"nothing":                     {views: []view{seen(1, 4, 1, 2, 3)}},
		"two leaders between views":   {views: []view{seen(1, 6, 1, 2, 3)}, elections: 2},
		"a follower out and in":       {views: []view{seen(1, 4, 1, 2), seen(1, 4, 1, 2, 3)}, shifts: 2},
		"a controller after a gap":    {views: []view{seen(-1, 4, 1, 2, 3), seen(2, 4, 1, 2, 3)}, elections: 1},
		"a controller seen and heard": {views: []view{seen(2, 4, 1, 2, 3)}, logged: 1, elections: 1},
		"the same controller again":   {views: []view{seen(1, 4, 1, 2, 3)}, logged: 1, elections: 1},
	} {
		counted := churn{last: seen(1, 4, 1, 2, 3)}
		for _, v := range c.views {
			counted.observe(v)
		}
		counted.observeLogs(strings.Repeat(electedLine+"\n", c.logged))
		if counted.elections() != c.elections || counted.isrChanges != c.shifts {
			t.Errorf("%s: %d elections and %d ISR changes, want %d and %d",
				name, counted.elections(), counted.isrChanges, c.elections, c.shifts)
		}
	}
}

func TestChurnCountsAnISRChangeThatAllMembersLogOnce(t *testing.T) {
	const log = `level=INFO msg="replicas have left the ISR" block=broker count=2 first="[…]"
level=INFO msg="replicas have joined the ISR" block=broker count=2 first="[…]"
`
	var counted churn
	counted.observeLogs(strings.Repeat(log, clusterSize))
	if counted.isrChanges != 4 {
		t.Errorf("%d ISR changes, want 4", counted.isrChanges)
	}
}
