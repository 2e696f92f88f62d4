package cleaner

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
)

// windowOffsets bounds the aborted transactions that are in memory at a time.
const windowOffsets = 1 << 16

// outcomes tells which batches were aborted. It is quick when they are asked about in order.
type outcomes struct {
	find     func(from, to int64) ([]partition.Abort, error)
	from, to int64
	window   map[int64][]partition.Abort // by producer, oldest first
}

func (o *outcomes) aborted(b records.Batch) (bool, error) {
	if !b.IsTransactional() || b.IsControl() {
		return false, nil
	}
	offset := b.BaseOffset()
	if offset < o.from || offset >= o.to {
		found, err := o.find(offset, offset+windowOffsets)
		if err != nil {
			return false, err
		}
		o.from, o.to, o.window = offset, offset+windowOffsets, map[int64][]partition.Abort{}
		for _, a := range found {
			o.window[a.ProducerID] = append(o.window[a.ProducerID], a)
		}
	}
	own := o.window[b.ProducerID()]
	next, _ := slices.BinarySearchFunc(own, offset, func(a partition.Abort, offset int64) int { return cmp.Compare(a.MarkerOffset, offset) })
	return next < len(own) && own[next].FirstOffset <= offset, nil
}
