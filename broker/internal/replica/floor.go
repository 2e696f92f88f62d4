package replica

import (
	"log/slog"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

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
	least := durable.DefaultFloor(total)
	if f.bytes != nil {
		least = *f.bytes
	}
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
