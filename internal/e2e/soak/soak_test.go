//go:build linux && soak

package soak

import (
	"flag"
	"runtime/debug"
	"testing"
	"time"
)

const (
	// leastTime fits every kind of fault, and a retention that outlasts each.
	leastTime = 3 * time.Minute
	// overtime is for the start and the audit.
	overtime = 15 * time.Minute
)

var soakTime = flag.Duration("soaktime", 30*time.Minute, "how long the load and the faults last")

func TestNothingIsLostAndResourcesLevelOff(t *testing.T) {
	if *soakTime < leastTime {
		t.Fatalf("-soaktime is %s; want at least %s", *soakTime, leastTime)
	}
	// This stands in for -timeout, which make can't work out from the length.
	watchdog := time.AfterFunc(*soakTime+overtime, func() {
		debug.SetTraceback("all")
		panic("the soak hangs")
	})
	t.Cleanup(func() { watchdog.Stop() })

	b := startTestbed(t, *soakTime)
	watch := startWatch(b, *soakTime)
	made := b.endure(watch)
	watch.stop()
	watch.expectLevelling()
	watch.expectRetention()
	expectEveryKind(t, made)
	b.auditLines()
	b.auditBulk()
	b.auditCounters()
	b.auditCompaction()
	for _, s := range b.shippers() {
		s.Stop()
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
