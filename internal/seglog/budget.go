package seglog

import "sync"

// Budget bounds the memory that logs spend on their last files, which the library keeps on the
// heap. Over the limit, the log with the largest is sealed.
type Budget struct {
	limitBytes int64

	mu        sync.Mutex
	usedBytes int64
	tails     map[*Log]int64
}

// NewBudget returns a budget for Options.
func NewBudget(limitBytes int64) *Budget {
	return &Budget{limitBytes: limitBytes, tails: map[*Log]int64{}}
}

// charge records the size of l's last file. Unless that is zero, the caller holds no log's lock.
func (b *Budget) charge(l *Log, tailBytes int64) {
	if b == nil {
		return
	}
	if largest := b.record(l, tailBytes); largest != nil {
		// If its fsync fails, that log's own Sync says so.
		_ = largest.Seal()
	}
}

// record returns the log to seal, if there must be one.
func (b *Budget) record(l *Log, tailBytes int64) (largest *Log) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.usedBytes += tailBytes - b.tails[l]
	if tailBytes == 0 {
		delete(b.tails, l)
		return nil
	}
	b.tails[l] = tailBytes
	if b.usedBytes <= b.limitBytes {
		return nil
	}
	for other, bytes := range b.tails {
		if bytes > b.tails[largest] {
			largest = other
		}
	}
	b.usedBytes -= b.tails[largest]
	delete(b.tails, largest)
	return largest
}
