package replication

import (
	"math"
	"slices"
	"time"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
)

// joinWait is how long the high watermark waits for a follower that has caught up but is not yet in
// the ISR. Without it, under steady load, the slower of two followers might never be level with it.
const joinWait = time.Second

// leadership is what a leader knows in one leader epoch.
type leadership struct {
	epoch     int32
	start     int64 // the end of the log when the epoch began
	committed int64 // the high watermark, as long as the epoch lasted
	followers map[int32]*progress

	// proposal is the change in flight. Only a later partition epoch ends it.
	proposal *metadata.ISRChange
}

// progress is what a follower has proved in this leader epoch.
type progress struct {
	brokerEpoch int64
	end         int64 // its log is the leader's, and durable, below this; -1 until it has fetched
	deleted     int64
	purged      int64 // the leader's, when it last let this follower go on
	caughtUpAt  time.Time

	fetchedAt  time.Time
	endAtFetch int64 // the leader's
}

func (r *Role) beginLeading(now time.Time) {
	r.lead = &leadership{epoch: r.assigned.LeaderEpoch, start: math.MaxInt64, followers: map[int32]*progress{}}
	if r.log != nil {
		r.lead.start = r.log.End()
	}
	for _, id := range r.assigned.ISR {
		r.progressOf(id).caughtUpAt = now
	}
}

// cutBack forgets what lay beyond end. A new leader's unsynced tail came from the last leader, so
// followers may have proved that they hold it. That says nothing of the records that replace it.
func (l *leadership) cutBack(end int64) {
	l.start = min(l.start, end)
	for _, f := range l.followers {
		f.end = min(f.end, end)
	}
}

func (r *Role) progressOf(id int32) *progress {
	if r.lead.followers[id] == nil {
		r.lead.followers[id] = &progress{end: -1}
	}
	return r.lead.followers[id]
}

// Advance raises the high watermark to what every replica that may be in the ISR has made durable.
func (r *Role) Advance(now time.Time) {
	if r.lead == nil || r.log == nil {
		return
	}
	if len(r.assigned.ISR) >= r.assigned.MinISR {
		reached := r.log.SyncedEnd()
		for _, id := range r.assigned.Replicas {
			if id != r.self && (r.mayBeInSync(id) || r.isJoining(id, now)) {
				reached = min(reached, r.progressOf(id).end)
			}
		}
		r.log.Commit(reached)
	}
	r.lead.committed = r.log.HighWatermark()
}

// mayBeInSync covers the maximal ISR: additions count as soon as they are proposed.
func (r *Role) mayBeInSync(id int32) bool {
	proposal := r.lead.proposal
	return slices.Contains(r.assigned.ISR, id) ||
		proposal != nil && slices.ContainsFunc(proposal.Add, func(s metadata.Session) bool { return s.ID == id })
}

func (r *Role) isJoining(id int32, now time.Time) bool {
	f := r.progressOf(id)
	return r.isActive(id, f) && now.Sub(f.caughtUpAt) < joinWait
}

func (r *Role) isActive(id int32, f *progress) bool {
	epoch, ok := r.active[id]
	return ok && epoch == f.brokerEpoch
}

func (r *Role) isLagging(f *progress, now time.Time) bool {
	return f.end < r.log.SyncedEnd() && now.Sub(f.caughtUpAt) > r.maxLag
}

// Serve answers a follower's fetch, and counts its position as proof if that is on this log's course.
// For Copy, the caller adds the durable batches from that position on. It may be called again while
// the fetch waits. There is no answer while the two know different leader epochs.
func (r *Role) Serve(from metadata.Session, at Position, now time.Time) (Answer, bool) {
	if at.LeaderEpoch != r.assigned.LeaderEpoch || r.Leads(at.LeaderEpoch) != nil || r.log == nil ||
		from.ID == r.self || !slices.Contains(r.assigned.Replicas, from.ID) || from.Epoch < r.progressOf(from.ID).brokerEpoch {
		return Answer{}, false
	}
	if epoch, end := r.log.EpochEnd(at.LastEpoch); at.LastEpoch != partition.NoEpoch && (epoch < at.LastEpoch || end < at.End) {
		return Answer{Kind: Diverged, Epoch: epoch, Offset: end}, true
	}
	if start := r.log.Start(); r.log.CheckFetch(at.End) != nil || r.missesPurged(from, at) {
		return Answer{Kind: Restart, Epoch: r.log.EpochAt(start - 1), Offset: start}, true
	}
	r.noteFetch(from, at.End, now)
	f := r.progressOf(from.ID)
	f.deleted, f.purged = at.Deleted, r.log.Purged()
	r.admit(from, now)
	r.Advance(now)
	return Answer{Kind: Copy, Offset: r.log.HighWatermark(), Deleted: r.log.Deleted()}, true
}

// missesPurged reports whether a follower may hold records whose tombstones or markers this log no longer
// has. One that has copied all that it holds from this log, since those went, does not.
func (r *Role) missesPurged(from metadata.Session, at Position) bool {
	f, purged := r.progressOf(from.ID), r.log.Purged()
	return at.End < purged && at.End > r.log.Start() && (f.brokerEpoch != from.Epoch || f.purged != purged) &&
		!slices.Contains(r.assigned.Eligible(), from.ID)
}

// noteFetch counts a follower that has all that there was at its last fetch as caught up at that
// time, since under load it never has all that there is now.
func (r *Role) noteFetch(from metadata.Session, end int64, now time.Time) {
	f := r.progressOf(from.ID)
	if from.Epoch > f.brokerEpoch {
		*f = progress{brokerEpoch: from.Epoch, caughtUpAt: f.caughtUpAt}
	}
	switch {
	case end >= r.log.SyncedEnd():
		f.caughtUpAt = now
	case end >= f.endAtFetch && f.fetchedAt.After(f.caughtUpAt):
		f.caughtUpAt = f.fetchedAt
	}
	f.end, f.fetchedAt, f.endAtFetch = max(f.end, end), now, r.log.SyncedEnd()
}

// admit proposes a follower that holds all that may be committed. This leader's high watermark can
// be lower than the last leader's, but the start of its epoch cannot.
func (r *Role) admit(from metadata.Session, now time.Time) {
	f := r.progressOf(from.ID)
	if r.lead.proposal == nil && !slices.Contains(r.assigned.ISR, from.ID) && r.isActive(from.ID, f) &&
		f.end >= max(r.log.HighWatermark(), r.lead.start) && !r.isLagging(f, now) {
		r.lead.proposal = &metadata.ISRChange{Epoch: r.assigned.Epoch, Add: []metadata.Session{from}}
	}
}

func (r *Role) dropLaggards(now time.Time) {
	var laggards []int32
	for _, id := range r.assigned.ISR {
		if id != r.self && r.isLagging(r.progressOf(id), now) {
			laggards = append(laggards, id)
		}
	}
	if r.lead.proposal == nil && laggards != nil {
		r.lead.proposal = &metadata.ISRChange{Epoch: r.assigned.Epoch, Remove: laggards}
	}
}

// HasProposal reports whether a change of the ISR is waiting for the controller.
func (r *Role) HasProposal() bool { return r.lead != nil && r.lead.proposal != nil }
