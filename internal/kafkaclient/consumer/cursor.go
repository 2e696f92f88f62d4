package consumer

import (
	"encoding/base64"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// noOffset stands where a group has committed none.
const noOffset = -1

// Delivery is a run of one partition's records. It has none when it only moves the position.
type Delivery struct {
	kafkaclient.Partition
	// Stream names the partition, and differs for another cluster's and for a topic that is created again.
	Stream  string
	Records []Record
	// From is the offset that was due. It is negative if the group had none.
	From int64
	// Next is the offset to commit after them all. It is past any transaction markers and aborted records.
	Next int64
	// Jump is set when the offset that was due is not in the log, or the log was cut before it. Next is then where
	// the cut was or, if that is not known, the log's first offset.
	Jump *Jump

	epochEnds []position
	cursor    *cursor
	progress  chan<- struct{}
}

// Record is one record. Its time is zero if it has none.
type Record struct {
	*sarama.Record
	Offset int64
	Time   time.Time
	// Epoch is that of the leader that stored it. With the offset, it names one record, whatever logs are cut.
	Epoch int32
}

// Jump is a move forward over records that were deleted, or back in a log that has lost its end.
type Jump struct{ From, To int64 }

// Done allows next to be committed. Calls for one partition come in the order of the records. It does not block.
func (d *Delivery) Done(next int64) {
	d.cursor.done.Store(new(d.position(next)))
	signal(d.progress)
}

// cursor is our place in a partition. It outlives a rebalance that leaves us the partition, so that records
// which the user still holds are not read again.
type cursor struct {
	kafkaclient.Partition
	stream string
	end    int64 // where a bounded consumer stops
	peek   bool

	next     atomic.Int64 // the first offset not delivered, or sarama.OffsetOldest or OffsetNewest until that is looked up
	epoch    atomic.Int32 // makes a position of next
	done     atomic.Pointer[position]
	verified atomic.Bool // a broker has taken a fetch
	// floor keeps our commits from going back behind those of a member that had the partition for a while.
	floor atomic.Int64

	trail     []position // how far each of the last epochs was read; belongs to the fetcher
	committed position   // belongs to the member
}

func streamOf(layout kafkaclient.Layout, p kafkaclient.Partition) string {
	id := layout.Topics[p.Topic].ID
	return fmt.Sprintf("%s%s/%d", streamPrefix(layout, p.Topic), base64.RawURLEncoding.EncodeToString(id[:]), p.Number)
}

func streamPrefix(layout kafkaclient.Layout, topic string) string {
	return "kafka:" + layout.ClusterID + "/" + topic + "/"
}

// isOfFormerTopic reports whether an offset was committed in a deleted topic of this stream's name. A commit names
// a topic without its id, so a late one lands in the next topic; but ours have their stream as metadata. Offsets
// that a mirror has brought from another cluster are taken as they are.
func isOfFormerTopic(mark kafkaclient.Mark, layout kafkaclient.Layout) bool {
	return strings.HasPrefix(mark.Metadata, streamPrefix(layout, mark.Topic)) && mark.Metadata != streamOf(layout, mark.Partition)
}

// storedPosition trusts only an epoch that we committed in this very log. Some clients claim 0 for any record.
func storedPosition(mark kafkaclient.Mark, layout kafkaclient.Layout) position {
	if mark.Epoch == nil || mark.Metadata != streamOf(layout, mark.Partition) {
		return at(mark.Offset)
	}
	return position{mark.Offset, *mark.Epoch}
}

// place returns the cursor for a partition that we were given, in which the group has the offset stored.
func (c *Consumer) place(p kafkaclient.Partition, stream string, stored position) *cursor {
	old := c.session.cursors[p]
	if old != nil && old.stream == stream && old.continues(stored.offset) {
		if stored.offset > old.committed.offset {
			old.floor.Store(stored.offset)
		}
		old.committed = stored
		return old
	}
	end, existed := c.ends[stream]
	placed := &cursor{Partition: p, stream: stream, end: math.MaxInt64, committed: stored, peek: c.config.Peek}
	if c.config.Bounded {
		placed.end = end
	}
	start := at(sarama.OffsetOldest)
	switch {
	case old != nil && old.stream != stream:
		placed.committed = at(noOffset) // what is stored may be our place in the topic that had this name before
	case stored.offset != noOffset:
		start = stored
	case c.config.FromEnd && existed:
		start = at(end)
	}
	placed.next.Store(start.offset)
	placed.epoch.Store(start.epoch)
	placed.done.Store(&start)
	placed.trail = []position{start}
	return placed
}

// continues reports whether we have delivered everything from the stored offset up to our place. If not, another
// member has got further, or an operator has reset the group.
func (c *cursor) continues(stored int64) bool {
	return stored == noOffset || stored == c.committed.offset || c.committed.offset < stored && stored <= c.next.Load()
}

// uncommitted returns the position to commit, if there is one.
func (c *cursor) uncommitted() (position, bool) {
	done := *c.done.Load()
	return done, !c.peek && done.offset >= c.floor.Load() && done != c.committed
}

func (c *cursor) settled() bool { return *c.done.Load() == position{c.next.Load(), c.epoch.Load()} }

// exhausted reports whether all up to the end is delivered. An offset past the end, or with an epoch to check, is
// believed only once a broker has taken it, since the log may have been cut.
func (c *cursor) exhausted() bool {
	next := c.next.Load()
	return next == c.end && c.epoch.Load() < 0 || next >= c.end && c.verified.Load()
}
