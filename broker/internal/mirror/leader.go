package mirror

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/peer"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/replica"
	"github.com/millrace/millrace/broker/internal/replication"
)

const (
	fetchWait = 500 * time.Millisecond

	// A reply ends with the batch that takes it past replyBytes. Partitions share that evenly, but
	// in pieces that are worth a read and an fsync.
	replyBytes    = 8 << 20
	minShareBytes = 256 << 10
)

// news is what there is to say of one partition.
type news struct {
	place  int
	answer replication.Answer
	source *replica.Replica // nil unless there are batches
}

// serveFetch is a long poll. A higher high watermark alone does not end it. New metadata does, since
// the follower may have withdrawn, and its fetch must not bring it back.
func (m *Mirror) serveFetch(ctx context.Context, l layout, from peer.Greeting, request, reply []byte) ([]byte, error) {
	brokerEpoch, asks, err := l.readFetch(request)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, fetchWait)
	defer cancel()
	reassigned := m.Replicas.Reassigned.Next()
	for {
		wake := m.Replicas.News.Next()
		all, behind, urgent := m.gather(l, metadata.Session{ID: from.ID, Epoch: brokerEpoch}, asks)
		if urgent || ctx.Err() != nil {
			return l.appendNews(reply, asks, all, max(replyBytes/max(behind, 1), minShareBytes)), nil
		}
		select {
		case <-wake:
		case <-ctx.Done():
		}
		select {
		case <-reassigned:
			return reply, nil
		default:
		}
	}
}

func (m *Mirror) gather(l layout, from metadata.Session, asks []ask) (all []news, behind int, urgent bool) {
	now := time.Now()
	for place, a := range asks {
		r := m.Replicas.ByID(a.id)
		if r == nil {
			continue
		}
		switch answer, hasBatches, ok := r.Serve(from, a.at, now); {
		case hasBatches:
			all, behind, urgent = append(all, news{place, answer, r}), behind+1, true
		case ok && (answer.Kind != replication.Copy || l.hasDeleted() && min(answer.Deleted, a.at.End) > a.at.Deleted):
			all, urgent = append(all, news{place, answer, nil}), true
		case ok && answer.Offset != a.highWatermark:
			all = append(all, news{place, answer, nil})
		}
	}
	return all, behind, urgent
}

// appendNews goes in a new order each time, so that no partition starves when the reply is full.
func (l layout) appendNews(reply []byte, asks []ask, all []news, shareBytes int) []byte {
	rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for _, n := range all {
		reply = l.appendAnswer(reply, n.place, n.answer)
		at, limit := asks[n.place].at, min(len(reply)+shareBytes, replyBytes)
		if n.source != nil && len(reply) < limit {
			// After an error the follower gets nothing, and asks again.
			_ = n.source.ReadDurable(at.End, at.LeaderEpoch, func(b records.Batch) bool {
				if b.BaseOffset() < at.End { // it stands for records that are gone, some of which the follower has
					b = records.Filler(at.End, b.EndOffset(), b.LeaderEpoch())
				}
				reply, at.End = appendBatch(reply, b), b.EndOffset()
				return len(reply) < limit
			})
		}
		reply = appendBatch(reply, nil)
	}
	return reply
}
