package storage

import "errors"

// Flush is one group fsync, of all that was appended when it began.
type Flush struct {
	log     *Log
	segment *segment // nil if the log has none
	upTo    summary
	state   []byte // nil unless a checkpoint is due

	highWatermark int64
}

// BeginFlush needs both locks; the Flush's methods need only the flush lock. A checkpoint is due if
// checkpointBytes have been appended since the last.
func (l *Log) BeginFlush(checkpointBytes int64) Flush {
	f := Flush{log: l, segment: l.last(), highWatermark: l.state.HighWatermark()}
	if f.segment == nil {
		return f
	}
	f.upTo = f.segment.written
	if l.uncoveredBytes >= checkpointBytes {
		f.state, l.uncoveredBytes = l.state.Snapshot(), 0
	}
	return f
}

// Sync makes the batches durable. After an error the caller must Rollback.
func (f Flush) Sync() error {
	if f.segment == nil {
		return nil
	}
	if _, err := f.segment.entries.Sync(); err != nil {
		return err
	}
	if err := f.log.mark.write(f.upTo.End, f.highWatermark); err != nil {
		f.log.options.Logger.Warn("cannot record the log's end offset; the batches are safe", "error", err)
	}
	return nil
}

// Publish follows a good Sync, and tells the state. It needs the write lock too.
func (f Flush) Publish() {
	if f.segment != nil {
		f.segment.syncedMaxTimestamp.Store(f.upTo.MaxTimestamp)
		f.log.state.Synced(f.upTo.End)
	}
}

// Checkpoint follows a good Sync, and writes a checkpoint if one is due. A failure only lengthens
// the next start.
func (f Flush) Checkpoint() {
	if f.state == nil {
		return
	}
	if err := f.segment.writeCheckpoint(checkpointFile, f.upTo, f.state); err != nil {
		f.log.options.Logger.Warn("cannot write a checkpoint; the batches are safe", "error", err)
	}
}

// Rest follows a good Sync when writing has paused, and makes the end mark durable. With release it
// also frees the memory and the descriptors that writing takes.
func (f Flush) Rest(release bool) error {
	err := f.log.mark.sync()
	if release && f.segment != nil {
		err = errors.Join(err, f.segment.entries.Seal())
	}
	return err
}
