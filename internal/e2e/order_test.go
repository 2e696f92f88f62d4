//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

// Listing a large folder takes many system calls. A listing may then miss a file that arrives
// meanwhile, and yet show the next.
func TestFilesArrivingInACrowdedFolderAreShippedInOrder(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		b := newBroker(t)
		s := newShipper(t, b.addr)
		s.whenDone = "rename"
		for i := range 5000 {
			must(t, os.WriteFile(filepath.Join(s.dir, fmt.Sprintf("old-%d.log.COMPLETED", i)), nil, 0o600))
		}
		b.start()
		agent := s.start()
		s.awaitFinished(agent, s.drop(1))
		s.trickle(random, 500)
		s.finishWith(agent).expectAllOnce(t)
	})
}
