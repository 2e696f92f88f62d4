package agenttest

import (
	"testing"
	"time"
)

// Patience bounds every wait. It is long enough that only a hang reaches it, even on a busy machine.
const Patience = 90 * time.Second

// WaitFor polls until the condition holds, and fails the test, naming what it waited for, if it never does.
func WaitFor(t testing.TB, what string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !condition(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", Patience, what)
		}
		time.Sleep(pause)
	}
}
