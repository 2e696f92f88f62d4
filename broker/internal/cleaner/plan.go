// Package cleaner compacts a partition's log: it decides when, which segments become one, and which
// records stay. docs/compaction.md gives the rules. It takes no lock and reads no clock, and only
// pass.go touches the log.
//
// Compaction leaves no gap in offsets, since replication takes any gap for damage. Batches that are
// dropped become a records.Filler.
package cleaner

import (
	"slices"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/settings"
)

// mergedAgeShare keeps merging from putting retention off by more than this part of retention.ms.
const mergedAgeShare = 10

// Facts are what the decisions about one log go by.
type Facts struct {
	Segments []partition.Segment
	Topic    *settings.Topic
	NowMs    int64
	// Stable is the offset below which records are final. No later one is dropped, or replaces another.
	Stable int64
	// AllInSync says that no replica can lack a tombstone below Stable. One that did would keep the
	// key's old value for ever, if the tombstone were gone when it came back.
	AllInSync bool
}

// Plan is a pass that is due.
type Plan struct {
	Facts
	count int   // the first segments, which may be compacted
	dirty int64 // below this offset, no key is in the log twice
}

// MustRoll reports whether the last segment has to end, for its records to be compacted in time.
func (f Facts) MustRoll() bool {
	last := len(f.Segments) - 1
	return f.Topic.Cleanup.Compact && last >= 0 && f.Segments[last].Bytes > 0 && f.overdue(f.Segments[last])
}

func (f Facts) overdue(s partition.Segment) bool { return f.NowMs-s.BegunMs > f.Topic.Cleanup.MaxLagMs }

// Plan reports whether a pass is due.
func (f Facts) Plan() (p Plan, due bool) {
	if p.Facts = f; !f.Topic.Cleanup.Compact {
		return p, false
	}
	for p.count < len(f.Segments)-1 && f.cleanable(p.count) {
		p.count++
	}
	var cleanBytes, dirtyBytes int64
	clean := true
	for i, s := range f.Segments[:p.count] {
		if clean {
			p.dirty = max(s.BaseOffset, s.Cleaned.End)
			clean = p.dirty >= f.Segments[i+1].BaseOffset
			due = !clean && f.overdue(s)
		}
		if clean {
			cleanBytes += s.Bytes
		} else {
			dirtyBytes += s.Bytes
		}
	}
	enough := dirtyBytes > 0 && float64(dirtyBytes) >= f.Topic.Cleanup.MinDirtyRatio*float64(cleanBytes+dirtyBytes)
	return p, due || enough || slices.ContainsFunc(f.Segments[:p.count], f.hasExpiredTombstones)
}

func (f Facts) cleanable(i int) bool {
	lagMs := f.Topic.Cleanup.MinLagMs
	return f.Segments[i+1].BaseOffset <= f.Stable && (lagMs == 0 || f.NowMs-f.Segments[i].LatestMs >= lagMs)
}

func (f Facts) hasExpiredTombstones(s partition.Segment) bool {
	return f.AllInSync && s.Cleaned.HorizonMs > 0 && s.Cleaned.HorizonMs <= f.NowMs
}

// groupEnd returns where the segments end that become one with first. None begins at or after offset.
// It goes by their present sizes, so segments that shrink in one pass are merged in the next.
func (p Plan) groupEnd(first int, offset int64) int {
	end, bytes := first+1, p.Segments[first].Bytes
	for ; end < p.count && p.Segments[end].BaseOffset < offset; end++ {
		bytes += p.Segments[end].Bytes
		expires := !p.Topic.Cleanup.NoRetention && p.Topic.RetentionMs >= 0
		if bytes > p.Topic.SegmentBytes || expires && p.Segments[end].StoredMs-p.Segments[first].BegunMs > p.Topic.RetentionMs/mergedAgeShare {
			break
		}
	}
	return end
}
