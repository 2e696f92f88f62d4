package console

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// maxReadBytes ends a page early, once the batches that were read for it hold so much.
const maxReadBytes = 64 << 20

// entry is what a partition has at one offset.
type entry struct {
	content
	Offset int64
	// Time is zero if the record has none.
	Time time.Time
	// Marker is "commit" or "abort" for the end of a transaction, which has no content.
	Marker string
	// Aborted records are hidden from read_committed consumers for good, and Unstable ones for now.
	Aborted, Unstable bool
	Compression       string
}

// stretch is all that a partition has from one offset up to another, in order.
type stretch struct {
	entries  []entry
	from, to int64
}

// partitionLog reads a partition from its leader, in the name of no group. It fetches one batch at a time,
// because Sarama inflates a whole answer at once.
type partitionLog struct {
	kafkaclient.Partition
	ctx     context.Context
	cluster *kafkaclient.Cluster
	layout  kafkaclient.Layout
	lens    lens
	// stable is where the oldest open transaction begins, or else the end.
	start, stable, end int64
	readBytes          int
}

func openLog(ctx context.Context, cluster *kafkaclient.Cluster, p kafkaclient.Partition, lens lens) (*partitionLog, error) {
	layout, err := cluster.Layout(ctx, p.Topic)
	if err != nil {
		return nil, err
	}
	l := &partitionLog{Partition: p, ctx: ctx, cluster: cluster, layout: layout, lens: lens}
	if l.start, err = l.lookUp(sarama.OffsetOldest, sarama.ReadUncommitted); err != nil {
		return nil, err
	}
	// The end comes first, so that a record that is written between the two does not look held back.
	if l.end, err = l.lookUp(sarama.OffsetNewest, sarama.ReadUncommitted); err != nil {
		return nil, err
	}
	l.stable, err = l.lookUp(sarama.OffsetNewest, sarama.ReadCommitted)
	return l, err
}

func (l *partitionLog) lookUp(when int64, isolation sarama.IsolationLevel) (int64, error) {
	offsets, err := l.cluster.Offsets(l.ctx, l.layout, []kafkaclient.Partition{l.Partition}, when, isolation)
	return offsets[l.Partition], err
}

// offsetAt returns that of the first record at or after a time, or the end.
func (l *partitionLog) offsetAt(t time.Time) (int64, error) {
	offset, err := l.lookUp(max(0, t.UnixMilli()), sarama.ReadUncommitted)
	if offset < 0 {
		offset = l.end
	}
	return min(offset, l.end), err
}

// forward reads up to limit entries, from an offset on.
func (l *partitionLog) forward(from int64, limit int) (stretch, error) {
	s := stretch{from: from, to: from}
	for s.to < l.end && len(s.entries) < limit && l.readBytes < maxReadBytes {
		b, err := l.firstBatch(s.to, l.end)
		if err != nil || b == nil {
			s.to = l.end
			return s, err
		}
		records := b.between(s.to, l.end)
		if s.to = min(b.end(), l.end); len(records) > limit-len(s.entries) {
			records = records[:limit-len(s.entries)]
			s.to = b.FirstOffset + records[len(records)-1].OffsetDelta + 1
		}
		s.entries = append(s.entries, l.show(b, records)...)
	}
	return s, nil
}

// backward reads the last entries before an offset, up to limit.
func (l *partitionLog) backward(to int64, limit int) (stretch, error) {
	s := stretch{from: to, to: to}
	for s.from > l.start && len(s.entries) < limit && l.readBytes < maxReadBytes {
		b, err := lastBatch(l.start, s.from, l.firstBatch)
		if err != nil || b == nil {
			s.from = l.start
			return s, err
		}
		records := b.between(l.start, s.from)
		if s.from = max(b.FirstOffset, l.start); len(records) > limit-len(s.entries) {
			records = records[len(records)-(limit-len(s.entries)):]
			s.from = b.FirstOffset + records[0].OffsetDelta
		}
		s.entries = append(l.show(b, records), s.entries...)
	}
	return s, nil
}

// show copies what it keeps, so that the batch can be freed.
func (l *partitionLog) show(b *batch, records []*sarama.Record) (entries []entry) {
	for _, r := range records {
		e := entry{Offset: b.FirstOffset + r.OffsetDelta, Compression: b.Codec.String()}
		if b.LogAppendTime {
			e.Time = b.MaxTimestamp
		} else if !b.FirstTimestamp.IsZero() {
			e.Time = b.FirstTimestamp.Add(r.TimestampDelta)
		}
		if b.Control {
			e.Marker = markerOf(r.Key)
		} else {
			e.Aborted, e.Unstable = b.aborted, b.unstable
			e.content = l.lens.content(r.Key, r.Value, len(r.Headers), func(i int) (_, _ []byte) { return r.Headers[i].Key, r.Headers[i].Value })
		}
		entries = append(entries, e)
	}
	return entries
}

// markerOf reads a control record's key: a version and a type, of two bytes each.
func markerOf(key []byte) string {
	if len(key) >= 4 && sarama.ControlRecordType(binary.BigEndian.Uint16(key[2:])) == sarama.ControlRecordCommit {
		return "commit"
	}
	return "abort"
}
