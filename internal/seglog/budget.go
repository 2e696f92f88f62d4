package seglog

import "sync/atomic"

// Budget bounds the memory that logs spend on their last files, which the library keeps on the heap. A log that
// finds no room writes directly instead. The nil Budget has no limit.
type Budget struct{ freeBytes atomic.Int64 }

// NewBudget returns a budget for Options.
func NewBudget(limitBytes int64) *Budget {
	b := new(Budget)
	b.freeBytes.Store(limitBytes)
	return b
}

// resize changes a log's share, and reports whether there was room for that.
func (b *Budget) resize(share *int64, bytes int64) bool {
	if b == nil {
		return true
	}
	more := bytes - *share
	if b.freeBytes.Add(-more) < 0 && more > 0 {
		b.freeBytes.Add(more)
		return false
	}
	*share = bytes
	return true
}
