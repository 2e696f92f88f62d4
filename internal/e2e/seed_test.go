//go:build linux

package e2e

import (
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/millrace/millrace/internal/e2e/faultrig"
)

// eachSeed runs a trial with several seeds, or with the one that was given.
func eachSeed(t *testing.T, trial func(*testing.T, *rand.Rand)) {
	t.Parallel()
	count := trials
	if os.Getenv(faultrig.SeedVariable) != "" {
		count = 1
	}
	for i := 0; i < count && !t.Failed(); i++ {
		t.Run(strconv.Itoa(i), func(t *testing.T) { trial(t, faultrig.Seeded(t)) })
	}
}
