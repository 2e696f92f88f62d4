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
	if !poll(condition) {
		t.Fatalf("waited %s for %s", Patience, what)
	}
}

// WaitUntilNil is WaitFor with a condition that says what is still missing.
func WaitUntilNil(t testing.TB, what string, missing func() error) {
	t.Helper()
	var err error
	if !poll(func() bool { err = missing(); return err == nil }) {
		t.Fatalf("waited %s for %s: %v", Patience, what, err)
	}
}

func poll(condition func() bool) (held bool) {
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !condition(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}
