package replica

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/storage"
)

// A lost marker can make aborted records look committed, and the reverse. So a last copy with a hole
// that may have held one serves nobody, until an operator makes a file with this name in its folder.
const acceptanceName = "accept-loss-%d-%d" // the first offset and the last

// losses are the holes that may have held a marker. The replica's mu guards them.
type losses struct {
	undecided []storage.Hole
	told      bool // the operator knows of the first
}

// noteLoss is called with mu held.
func (r *Replica) noteLoss(hole storage.Hole) {
	if r.state.MayHaveMarkers(hole.From, hole.To) && !slices.ContainsFunc(r.losses.undecided, hole.Overlaps) &&
		!slices.ContainsFunc(r.acceptedLosses(), hole.Overlaps) {
		r.losses.undecided = append(r.losses.undecided, hole)
	}
}

// acceptedLosses takes a folder that cannot be read for one without any.
func (r *Replica) acceptedLosses() (accepted []storage.Hole) {
	entries, _ := os.ReadDir(r.dir)
	for _, entry := range entries {
		var first, last int64
		if _, err := fmt.Sscanf(entry.Name(), acceptanceName, &first, &last); err == nil {
			accepted = append(accepted, storage.Hole{From: first, To: last + 1})
		}
	}
	return accepted
}

func (r *Replica) acceptancePath(hole storage.Hole) string {
	return filepath.Join(r.dir, fmt.Sprintf(acceptanceName, hole.From, hole.To-1))
}

// checkLosses is called with mu held.
func (r *Replica) checkLosses() error {
	if len(r.losses.undecided) == 0 {
		return nil
	}
	return refusal.New(kerr.KafkaStorageError, "the partition is offline: a transaction's marker may be lost at offset %d; the broker's log says how to go on", r.losses.undecided[0].From)
}

// reviewLosses asks the operator to decide, and looks for the answer.
func (r *Replica) reviewLosses() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.losses.undecided) == 0 || r.role.MustBeMended() {
		return
	}
	switch hole := r.losses.undecided[0]; {
	case slices.ContainsFunc(r.acceptedLosses(), hole.Overlaps):
		r.logger.Warn("the loss is accepted; consumers skip its offsets", "first_offset", hole.From, "last_offset", hole.To-1)
		r.losses = losses{undecided: r.losses.undecided[1:]}
		r.notify()
	case !r.losses.told:
		r.losses.told = true
		r.logger.Error("the partition is offline: its last copy has lost batches, and a transaction's marker may be among them; restore its folder, or create the named file to go on without them",
			"first_offset", hole.From, "last_offset", hole.To-1, "file", r.acceptancePath(hole))
	}
}
