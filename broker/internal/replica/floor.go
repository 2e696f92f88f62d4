package replica

import (
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/internal/bytesize"
	"github.com/millrace/millrace/internal/durable"
)

// floor keeps produced batches out of the disk's last free bytes, which the controller, checkpoints
// and retention need.
type floor struct {
	dir    string
	bytes  *int64
	logger *slog.Logger
	below  atomic.Bool
}

// check asks the disk each time: that takes a microsecond, and other programs fill disks too.
func (f *floor) check() error {
	free, total, err := durable.Space(f.dir)
	if err != nil {
		if !f.below.Swap(true) {
			f.logger.Error("the disk does not answer; nothing is written to it until it does", "error", err)
		}
		return refusal.New(kerr.KafkaStorageError, "%v", err)
	}
	least := f.least(total)
	if free >= least {
		if f.below.CompareAndSwap(true, false) {
			f.logger.Info("the disk has room again; produces are accepted", "dir", f.dir)
		}
		return nil
	}
	if f.below.CompareAndSwap(false, true) {
		f.logger.Error("free disk space is below min_free_space; produces are refused until there is more",
			"dir", f.dir, "free", bytesize.Format(free), "min_free_space", bytesize.Format(least))
	}
	return refusal.New(kerr.KafkaStorageError, "the broker's disk has %s free, and min_free_space is %s", bytesize.Format(free), bytesize.Format(least))
}

// checkReserve lets compaction, which must write before it frees anything, use half of the last bytes.
func (f *floor) checkReserve() error {
	free, total, err := durable.Space(f.dir)
	if err == nil && free < f.least(total)/2 {
		err = fmt.Errorf("the disk has %s free, which is less than half of min_free_space", bytesize.Format(free))
	}
	return err
}

// checkRoom gives the broker's own topics the reserve, since a group must go on reading, and so
// committing, when produces have stopped.
func (r *Replica) checkRoom() error {
	err := r.disk.floor.check()
	if err != nil && metadata.IsInternal(r.name.Topic) && r.disk.floor.checkReserve() == nil {
		return nil
	}
	return err
}

// hasRoomToFollow also gives the reserve to a log with transactions, where nothing is committed without this
// replica. Disks fill together, and the markers must still get through. The caller holds mu.
func (r *Replica) hasRoomToFollow() bool {
	if r.checkRoom() == nil {
		return true
	}
	p := r.role.Assigned()
	needed := len(p.ISR) < p.MinISR || len(p.ISR) == p.MinISR && slices.Contains(p.ISR, r.manager.config.BrokerID)
	return needed && r.state != nil && r.state.MayHaveMarkers(0, math.MaxInt64) && r.disk.floor.checkReserve() == nil
}

func (f *floor) least(totalBytes int64) int64 {
	if f.bytes != nil {
		return *f.bytes
	}
	return durable.DefaultFloor(totalBytes)
}
