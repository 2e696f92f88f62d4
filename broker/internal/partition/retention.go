package partition

import "github.com/millrace/millrace/broker/internal/settings"

// Segment is what rolling, retention and compaction need to know of a segment. Times are in Unix milliseconds.
type Segment struct {
	BaseOffset int64
	EndOffset  int64
	Bytes      int64
	BegunMs    int64 // when its first batch was stored
	StoredMs   int64 // when its last was
	LatestMs   int64 // its latest timestamp or, if its records have none, when its last batch was stored
	Cleaned    Cleaned
}

// Cleaned is what compaction has made of a segment. The zero value is for one that it has not seen.
type Cleaned struct {
	End       int64 // the segment's records below this offset have replaced all earlier ones of their keys
	HorizonMs int64 // when the first of its tombstones may go; 0 if none has a horizon
}

// MustRoll reports whether a batch of batchBytes belongs in a new segment. A batch larger than
// segment.bytes gets a segment to itself.
func MustRoll(active Segment, batchBytes int, topic *settings.Topic, nowMs int64) bool {
	return active.Bytes > 0 &&
		(active.Bytes+int64(batchBytes) > topic.SegmentBytes || nowMs-active.BegunMs > topic.SegmentMs)
}

// Expired returns how many of the log's first segments retention removes. If that is all of them,
// the caller must first roll, so that the log keeps its end offset. An open transaction keeps its
// segments: a replica that began after them would not know of it.
func (s *State) Expired(segments []Segment, topic *settings.Topic, nowMs int64) int {
	var totalBytes int64
	for _, segment := range segments {
		totalBytes += segment.Bytes
	}
	for i, segment := range segments {
		totalBytes -= segment.Bytes
		tooOld := topic.RetentionMs >= 0 && nowMs-segment.LatestMs > topic.RetentionMs
		tooMuch := topic.RetentionBytes >= 0 && totalBytes >= topic.RetentionBytes
		expired := (tooOld || tooMuch) && !topic.Cleanup.NoRetention || segment.EndOffset <= s.deleted
		emptyActive := i == len(segments)-1 && segment.EndOffset == segment.BaseOffset
		if !expired || emptyActive || segment.EndOffset > s.Final() {
			return i
		}
	}
	return len(segments)
}
