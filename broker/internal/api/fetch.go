package api

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/buffer"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/replica"
	"github.com/millrace/millrace/broker/internal/server"
	"github.com/millrace/millrace/broker/internal/storage"
)

const (
	firstStorageErrorFetch = 6

	// The epochs of a fetch session.
	openingEpoch, finalEpoch = 0, -1

	// maxFetchWait bounds how long a poll holds memory for records while it waits for more.
	maxFetchWait = time.Minute
)

// fetch is a long poll for records below the high watermark or, for read_committed, the stable offset.
// It declines sessions, so every request and every reply lists all its partitions. A follower's fetch is
// refused: those come through the cluster port, and count as proof that records are safe.
func (s *session) fetch(r request) (server.Call, error) {
	req, err := decode[*kmsg.FetchRequest](r)
	return server.Call{Finish: func(ctx context.Context) (server.Reply, error) {
		// A fetch that opens or ends a session is a full one, and names an old session only to close it.
		if req.SessionID != 0 && req.SessionEpoch != openingEpoch && req.SessionEpoch != finalEpoch {
			resp := kmsg.NewPtrFetchResponse()
			resp.ErrorCode = kerr.FetchSessionIDNotFound.Code
			return r.reply(resp), nil
		}
		doubt := s.newDoubt()
		p := s.newPoll(req)
		p.run(ctx)
		for i, part := range p.parts {
			p.parts[i].err = doubt.confirm(part.topic, part.asked.Partition, part.err)
			if part.bytes > 0 {
				part.replica.CountSent(part.bytes, part.records)
			}
		}
		reply := framed(encodeFetch(r.replyHeader(), req, p.parts))
		reply.Release, reply.Wanted = p.release, s.fetchMemory.Wanted
		reply.Then = func() { s.foresee(p) }
		return reply, nil
	}}, err
}

// poll gathers the reply to one fetch. Each round goes on where the last stopped.
type poll struct {
	req       *kmsg.FetchRequest
	parts     []fetchPart // in the order of the request
	memory    arena
	foreseen  *forecast // nil if there was none
	bytes     int
	maxBytes  int
	lastBytes int  // the size of the last batch gathered
	urgent    bool // waiting would not help: a partition has an error, or the reply is full
	starved   int  // the size of a first batch for which there was no memory
}

// fetchPart is one partition's part of a fetch.
type fetchPart struct {
	topic     string
	asked     *kmsg.FetchRequestTopicPartition
	replica   *replica.Replica
	next      int64 // the offset after the batches gathered
	full      bool
	err       error
	bounds    replica.Bounds
	diverging *kmsg.FetchResponseTopicPartitionDivergingEpoch
	aborts    []partition.Abort
	batches   [][]byte
	bytes     int
	records   int
}

func (s *session) newPoll(req *kmsg.FetchRequest) *poll {
	p := &poll{req: req, memory: arena{pool: s.fetchMemory}, foreseen: s.takeForecast(), maxBytes: int(min(int64(req.MaxBytes), s.Settings.FetchMaxBytes))}
	for _, t := range req.Topics {
		for i := range t.Partitions {
			part := fetchPart{topic: t.Topic, asked: &t.Partitions[i], next: t.Partitions[i].FetchOffset}
			if req.ReplicaID >= 0 {
				part.err = kerr.ClusterAuthorizationFailed
			} else if part.replica, part.err = s.replicaFor(toRead, t.Topic, part.asked.Partition); part.err == nil {
				part.err = part.checkDivergence()
			}
			p.parts = append(p.parts, part)
		}
	}
	return p
}

// checkDivergence tells a client that names the epoch of its last batch if the log has taken
// another course since.
func (part *fetchPart) checkDivergence() error {
	last := part.asked.LastFetchedEpoch
	if last < 0 {
		return nil
	}
	epoch, end, err := part.replica.EpochEnd(last, part.asked.CurrentLeaderEpoch)
	switch {
	case err != nil:
		return err
	case end < 0:
		return refusal.New(kerr.OffsetOutOfRange, "leader epoch %d has not begun", last)
	case epoch < last || end < part.next:
		part.diverging = &kmsg.FetchResponseTopicPartitionDivergingEpoch{Epoch: epoch, EndOffset: end}
		part.next, part.full = end, true
	}
	return nil
}

func (p *poll) run(ctx context.Context) {
	if p.gather(); p.satisfied() {
		return
	}
	if p.bytes == 0 {
		p.release() // a forecast that was wrong
	}
	ctx, cancel := context.WithTimeout(ctx, min(time.Duration(p.req.MaxWaitMillis)*time.Millisecond, maxFetchWait))
	defer cancel()
	defer buffer.WhenWanted(buffer.Patience, p.memory.pool.Wanted, cancel)()
	wake := make(chan struct{}, 1)
	for _, part := range p.parts {
		part.replica.Watch(wake)
		defer part.replica.Unwatch(wake)
	}
	for p.gather(); !p.satisfied() && ctx.Err() == nil; p.gather() {
		if p.starved > 0 {
			p.release() // to wait while holding memory could deadlock
			p.memory.await(ctx, p.starved)
			continue
		}
		select {
		case <-wake:
		case <-ctx.Done():
		}
	}
}

// satisfied holds for a starved poll that has other batches, since to wait for memory would give theirs up.
func (p *poll) satisfied() bool {
	if p.starved > 0 {
		return p.urgent || p.bytes > 0
	}
	return p.urgent || p.bytes >= int(p.req.MinBytes) || len(p.parts) == 0
}

func (p *poll) gather() {
	p.starved = 0
	for i := range p.parts {
		part := &p.parts[i]
		if part.err == nil && !p.adopt(part) {
			p.read(part)
		}
		p.urgent = p.urgent || part.err != nil || part.full
	}
}

// nearlyFull reports whether another batch is unlikely to fit the reply.
func (p *poll) nearlyFull() bool { return p.bytes > 0 && p.maxBytes-p.bytes < p.lastBytes }

// room returns the bytes that a part may still take.
func (p *poll) room(part *fetchPart) int {
	return min(p.maxBytes-p.bytes, int(part.asked.PartitionMaxBytes)-part.bytes)
}

func (p *poll) read(part *fetchPart) {
	take := func(b records.Batch) bool { return p.take(part, b) }
	if p.nearlyFull() { // spare the disk
		take, p.urgent = nil, true
	}
	read := part.replica.Read
	if p.req.IsolationLevel == readCommitted {
		read = part.readCommitted
	}
	switch bounds, err := read(part.next, part.asked.CurrentLeaderEpoch, take); {
	case err == nil:
		part.bounds = bounds
	case part.bytes > 0:
		part.full = true // what was gathered is good; the next fetch meets the error
	default:
		part.err = knownTo(p.req.Version >= firstStorageErrorFetch, err)
	}
}

// readCommitted ends the part with the first round that meets an aborted transaction. Compaction could
// otherwise remove its marker before the next, and the client would drop what the producer wrote later.
func (part *fetchPart) readCommitted(offset int64, leaderEpoch int32, take func(records.Batch) bool) (replica.Bounds, error) {
	bounds, aborts, err := part.replica.ReadCommitted(offset, leaderEpoch, take)
	if err != nil || part.next == offset {
		return bounds, err
	}
	if part.aborts, err = aborts.UpTo(part.next); err != nil {
		part.batches, part.bytes = nil, 0
	}
	if part.full = part.full || err != nil || len(part.aborts) > 0; errors.Is(err, storage.ErrRetired) {
		err = nil // the client asks again
	}
	return bounds, err
}

// take adds a batch to the reply if it fits, and reports whether to read on. The reply's first
// batch always fits, or a consumer could never get past a large one.
func (p *poll) take(part *fetchPart, b records.Batch) bool {
	room := p.room(part)
	if part.full || len(b) > room && p.bytes > 0 {
		part.full = true
		return false
	}
	var ok bool
	if part.batches, ok = p.memory.add(part.batches, b); !ok {
		if part.full = p.bytes > 0; !part.full {
			p.starved = len(b)
		}
		return false
	}
	part.next, part.bytes, p.bytes = b.EndOffset(), part.bytes+len(b), p.bytes+len(b)
	p.lastBytes, part.records = len(b), part.records+int(b.Count())
	// The next batch is likely as large as this one. If so, to read it would be a waste.
	part.full = room-len(b) < len(b)
	return !part.full
}
