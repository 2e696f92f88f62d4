package api

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/replica"
)

const (
	// minForecastBytes is the smallest reply after which reading ahead saves more than it costs.
	minForecastBytes = 128 << 10
	// maxForecastParts bounds the memory of a forecast, apart from its batches.
	maxForecastParts = 128
	// forecastLife bounds how long a consumer that does not return holds memory.
	forecastLife = 500 * time.Millisecond
)

// forecast is the fetch that a consumer who is behind will likely send next. Its batches are read and
// checked while the consumer works on the last reply. They are read only if the last forecast came true,
// so consumers that jump about, or take their time, cost nothing.
type forecast struct {
	isolation int8
	parts     map[*replica.Replica]*fetchPart
	memory    arena
	unmet     int // falls from half of the parts with each that is asked for
	expiry    *time.Timer
}

// cameTrue is false for nil.
func (f *forecast) cameTrue() bool { return f != nil && f.unmet < 0 }

// foresee follows a reply that is sent and released.
func (s *session) foresee(last *poll) {
	// Where the reply's own limit decides, the order of the next request does too, and that is unknown.
	if last.bytes < minForecastBytes || last.nearlyFull() {
		return
	}
	next := &poll{req: last.req, memory: arena{pool: s.fetchMemory}, maxBytes: last.maxBytes}
	for _, part := range last.parts {
		if part.err == nil && part.full && part.next < part.bounds.HighWatermark && part.bytes <= int(part.asked.PartitionMaxBytes) {
			asked := &kmsg.FetchRequestTopicPartition{FetchOffset: part.next, PartitionMaxBytes: part.asked.PartitionMaxBytes, CurrentLeaderEpoch: part.bounds.LeaderEpoch}
			if next.parts = append(next.parts, fetchPart{asked: asked, replica: part.replica, next: part.next}); len(next.parts) > maxForecastParts {
				return
			}
		}
	}
	if len(next.parts) == 0 {
		return
	}
	// With many replies under way the broker is busy anyway, and they need the memory.
	if last.foreseen.cameTrue() && s.fetchMemory.SpareBytes() > fetchMemoryBytes/4 {
		next.gather()
	}
	f := &forecast{isolation: last.req.IsolationLevel, parts: map[*replica.Replica]*fetchPart{}, memory: next.memory, unmet: len(next.parts) / 2}
	for i, part := range next.parts {
		f.parts[part.replica] = &next.parts[i]
	}
	s.forecast.Store(f)
	f.expiry = time.AfterFunc(forecastLife, func() {
		if s.forecast.CompareAndSwap(f, nil) {
			f.memory.release()
		}
	})
}

// takeForecast returns nil if there is none. The caller must release its memory.
func (s *session) takeForecast() *forecast {
	f := s.forecast.Swap(nil)
	if f != nil {
		f.expiry.Stop()
	}
	return f
}

// adopt gives a part the batches that were read ahead for it, if a read could give the same now. Within one
// leader epoch, nothing but compaction changes what is below the high watermark.
func (p *poll) adopt(part *fetchPart) bool {
	f := p.foreseen
	if f == nil || f.isolation != p.req.IsolationLevel || part.full || part.bytes > 0 {
		return false
	}
	early := f.parts[part.replica]
	if early == nil || early.err != nil || early.asked.FetchOffset != part.next || early.bytes > p.room(part) {
		return false
	}
	bounds, err := part.replica.Read(part.next, part.asked.CurrentLeaderEpoch, nil)
	if err != nil || bounds.LeaderEpoch != early.asked.CurrentLeaderEpoch || bounds.HighWatermark < early.next {
		return false
	}
	if f.unmet--; early.bytes == 0 {
		return false
	}
	part.bounds, part.next, part.full, part.aborts = bounds, early.next, early.full, early.aborts
	part.batches, part.bytes, part.records = slices.Clip(early.batches), early.bytes, early.records
	p.bytes += early.bytes
	return true
}

// release gives up the reply's memory. What was read ahead and not used goes with it.
func (p *poll) release() {
	if p.memory.release(); p.foreseen != nil {
		p.foreseen.memory.release()
		p.foreseen.parts = nil
	}
}
