package api

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestOldTransactionalCommitsAreNotToldOfLoading(t *testing.T) {
	loading, away := kerr.CoordinatorLoadInProgress, kerr.CoordinatorNotAvailable
	for version, want := range []*kerr.Error{away, away, loading, loading} {
		if got := pendingCode(loading, int16(version)); got != want.Code {
			t.Errorf("version %d: got %v, want %v", version, kerr.ErrorForCode(got), want)
		}
	}
}
