package powercut

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// shapes tears a file many times. It returns the distinct results, with each run of a byte as one.
func shapes(synced, present string) []string {
	random := rand.New(rand.NewPCG(1, 1))
	seen := map[string]bool{}
	for range 500 {
		left := tear([]byte(synced), []byte(present), random)
		seen[string(slices.Compact(bytes.ReplaceAll(left, []byte{0}, []byte("0"))))] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func TestUnsyncedTailIsCutPaddedOrHoled(t *testing.T) {
	got := shapes("ss", "ssnnnn")
	if want := []string{"s", "s0", "s0n", "sn", "sn0", "sn0n"}; !slices.Equal(got, want) {
		t.Errorf("got the shapes %q, want %q", got, want)
	}
}

func TestSyncedBytesAreNeverTorn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	allowed := regexp.MustCompile("^synced[n\x00]{0,4}$")
	for range 500 {
		if left := tear([]byte("synced"), []byte("syncednnnn"), random); !allowed.Match(left) {
			t.Fatalf("the cut left %q", left)
		}
	}
}

func TestOverwrittenSectorsAreOldOrNew(t *testing.T) {
	got := shapes(strings.Repeat("s", 2*sectorBytes), strings.Repeat("n", 2*sectorBytes))
	if want := []string{"n", "ns", "s", "sn"}; !slices.Equal(got, want) {
		t.Errorf("got the shapes %q, want %q", got, want)
	}
}

func TestUnsyncedTruncationMayBeUndone(t *testing.T) {
	if got, want := shapes("st", "s"), []string{"s", "st"}; !slices.Equal(got, want) {
		t.Errorf("got the shapes %q, want %q", got, want)
	}
}
