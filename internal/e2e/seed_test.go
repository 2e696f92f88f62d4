//go:build linux

package e2e

import (
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"
)

const seedVariable = "MILLRACE_SEED"

// seeded returns the test's source of chance, which is for one goroutine.
func seeded(t *testing.T) *rand.Rand {
	t.Helper()
	seed := rand.Uint64()
	if text := os.Getenv(seedVariable); text != "" {
		var err error
		if seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			t.Fatalf("%s: %v", seedVariable, err)
		}
	}
	t.Logf("%s=%d", seedVariable, seed)
	return rand.New(rand.NewPCG(seed, 0))
}

// eachSeed runs a trial with several seeds, or with the one that was given.
func eachSeed(t *testing.T, trial func(*testing.T, *rand.Rand)) {
	t.Parallel()
	count := trials
	if os.Getenv(seedVariable) != "" {
		count = 1
	}
	for i := 0; i < count && !t.Failed(); i++ {
		t.Run(strconv.Itoa(i), func(t *testing.T) { trial(t, seeded(t)) })
	}
}

// dawdle puts the next fault at a random moment.
func dawdle(random *rand.Rand, atMost time.Duration) {
	time.Sleep(time.Duration(random.Int64N(int64(atMost))))
}
