package simulation

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/replication"
)

// replica does for a Role what a broker would: it carries out its decisions, and makes none.
type replica struct {
	*ledger
	node    *node
	role    *replication.Role
	log     *partition.State // nil until it is opened
	waiters []waiter

	cutsInARow int
	latest     int64 // the last that it named
	traffic          // a world's own
}

// fetch is a follower's request.
type fetch struct {
	from   metadata.Session
	leader int32
	at     replication.Position
}

// fetched is the leader's reply.
type fetched struct {
	fetch
	answer replication.Answer
	slots  []slot
	before *entry // what the leader's log begins after
}

func (r *replica) String() string { return fmt.Sprintf("%v on %d", r.ledger, r.node.id) }

func (r *replica) disk() *disk { return r.disks[r.node.id] }

// gone reports whether the broker has stopped, or dropped the replica.
func (r *replica) gone() bool { return r.replicas[r.node.id] != r }

func (r *replica) leads(leaderEpoch int32) bool {
	return r.log != nil && r.role.Leads(leaderEpoch) == nil
}

func (r *replica) open() {
	if r.log == nil {
		r.log = r.disk().open()
		r.role.Opened(r.log, r.now)
	}
}

func (r *replica) store(s slot) {
	d := r.disk()
	if s.previous != d.last() {
		r.failf("logs differ: %v puts %v after %v, and its leader had it after %v", r, s.entry, d.last(), s.previous)
	}
	d.slots = append(d.slots, s)
	r.log.Appended(s.stored(), r.now.UnixMilli())
}

// synced ends an fsync that began when the log ended at end.
func (r *replica) synced(end int64) {
	r.disk().synced = max(r.disk().synced, end)
	r.log.Synced(end)
	r.role.Advance(r.now)
}

func (r *replica) failSync() {
	r.count(failedFsyncs)
	r.cut(replication.Cut{Offset: r.log.SyncedEnd()}, nil)
}

func (r *replica) cut(cut replication.Cut, before *entry) {
	lost := r.log
	if cut.Empty {
		if cut.Offset == 0 {
			before = origin
		}
		r.log = partition.NewAt(cut.Offset, cut.LastEpoch)
		r.disks[r.node.id] = newDisk(before, r.log)
	} else {
		r.disk().cut(cut.Offset)
		r.log = r.disk().open()
		r.log.AwaitResends(lost)
	}
	r.role.Opened(r.log, r.now)
}

func (r *replica) trim(count int) {
	r.disk().trim(count)
	r.log.Trimmed(r.disk().before.end)
}

func (r *replica) nextFetch() (fetch, bool) {
	at, ok := r.role.Position()
	return fetch{r.node.session(), r.role.Following(), at}, ok
}

// serve answers with at most limit batches.
func (r *replica) serve(f fetch, limit int) (fetched, bool) {
	answer, ok := r.role.Serve(f.from, f.at, r.now)
	reply := fetched{fetch: f, answer: answer, before: r.disk().before}
	if ok && answer.Kind == replication.Copy {
		reply.slots, ok = r.read(f.at.End, r.log.SyncedEnd(), limit)
	}
	return reply, ok
}

// read fails if it finds damage that ends this replica's lead.
func (r *replica) read(from, to int64, limit int) ([]slot, bool) {
	d := r.disk()
	first := d.below(from)
	slots := slices.Clone(d.slots[first:max(first, min(d.below(to), first+limit))])
	for i, s := range slots {
		if s.hole {
			if r.role.Damaged(s.base); !r.leads(partition.NoEpoch) {
				return nil, false
			}
			r.noteGap(r)
			slots[i] = slot{entry: s.entry, filler: true}
		}
	}
	return slots, true
}

func (r *replica) follow(reply fetched) {
	mayAppend, cut := r.role.Follow(reply.at, reply.answer)
	if cut != nil {
		r.countCut(reply.answer.Kind)
		r.cut(*cut, reply.before)
	}
	if mayAppend {
		r.cutsInARow = 0
		for _, s := range reply.slots {
			r.store(s)
		}
	}
}

func (r *replica) countCut(kind replication.Kind) {
	if kind == replication.Restart {
		r.count(restartsAtLogStart)
		return
	}
	r.count(truncations)
	if r.cutsInARow++; r.cutsInARow == 2 {
		r.count(truncationsInRounds)
	}
}

// scan looks for damage.
func (r *replica) scan() {
	if i := r.disk().firstHole(); i >= 0 {
		r.role.Damaged(r.disk().slots[i].base)
	}
}

func (r *replica) mend() {
	if cut := r.role.Mend(); cut != nil {
		r.count(mends)
		r.cut(*cut, nil)
		r.role.Mended()
	}
}

// request returns what the replica wants of the controller.
func (r *replica) request() (metadata.Command, bool) {
	change, ok := r.role.Request(r.now)
	if !ok {
		return metadata.Command{}, false
	}
	change.Partition = r.id
	return metadata.Command{ChangeISRs: &metadata.ChangeISRs{From: r.node.session(), Changes: []metadata.ISRChange{change}}}, true
}
