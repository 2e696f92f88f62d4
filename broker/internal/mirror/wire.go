package mirror

import (
	"encoding/binary"
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/peer"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/replication"
)

// A fetch is the follower's broker epoch (8), and then for each partition:
//
//	| topic id (16) | partition (4) | leader epoch (4) | last epoch (4) | end (8) | deleted (8) | high watermark (8) |
//
// Its reply has, for each partition for which there is news:
//
//	| place in the fetch (4) | kind (1) | epoch (4) | offset (8) | deleted (8) | (length (4) | batch)… | 0 (4) |

// layout is the kind of a fetch. Only peer.KindDeletingFetch and its reply have the field deleted.
type layout peer.Kind

func (l layout) hasDeleted() bool { return peer.Kind(l) == peer.KindDeletingFetch }

func (l layout) appendDeleted(data []byte, deleted int64) []byte {
	if !l.hasDeleted() {
		return data
	}
	return kbin.AppendInt64(data, deleted)
}

func (l layout) readDeleted(in *kbin.Reader) int64 {
	if !l.hasDeleted() {
		return 0
	}
	return in.Int64()
}

var errMalformed = errors.New("a replica's fetch or its reply is malformed")

// ask is one partition's part of a fetch.
type ask struct {
	id            metadata.PartitionID
	at            replication.Position
	highWatermark int64 // the last that the follower was told
}

func (l layout) appendAsk(data []byte, a ask) []byte {
	data = kbin.AppendInt32(append(data, a.id.Topic[:]...), a.id.Index)
	data = kbin.AppendInt32(kbin.AppendInt32(data, a.at.LeaderEpoch), a.at.LastEpoch)
	return kbin.AppendInt64(l.appendDeleted(kbin.AppendInt64(data, a.at.End), a.at.Deleted), a.highWatermark)
}

func (l layout) readFetch(data []byte) (brokerEpoch int64, asks []ask, err error) {
	in := kbin.Reader{Src: data}
	for brokerEpoch = in.Int64(); len(in.Src) > 0; {
		asks = append(asks, ask{
			metadata.PartitionID{Topic: in.Uuid(), Index: in.Int32()},
			replication.Position{LeaderEpoch: in.Int32(), LastEpoch: in.Int32(), End: in.Int64(), Deleted: l.readDeleted(&in)}, in.Int64(),
		})
	}
	if !in.Ok() {
		return 0, nil, errMalformed
	}
	return brokerEpoch, asks, nil
}

func (l layout) appendAnswer(data []byte, place int, a replication.Answer) []byte {
	data = kbin.AppendInt8(kbin.AppendInt32(data, int32(place)), int8(a.Kind))
	return l.appendDeleted(kbin.AppendInt64(kbin.AppendInt32(data, a.Epoch), a.Offset), a.Deleted)
}

// appendBatch ends the list of batches if b is nil.
func appendBatch(data []byte, b records.Batch) []byte {
	return append(binary.BigEndian.AppendUint32(data, uint32(len(b))), b...)
}

// readReply calls follow with each answer to a fetch of count partitions.
func (l layout) readReply(data []byte, count int, follow func(place int, answer replication.Answer, batches []records.Batch)) error {
	for in := (kbin.Reader{Src: data}); len(in.Src) > 0; {
		var batches []records.Batch
		place := int(in.Uint32())
		answer := replication.Answer{Kind: replication.Kind(in.Int8()), Epoch: in.Int32(), Offset: in.Int64(), Deleted: l.readDeleted(&in)}
		for b := in.Bytes(); len(b) > 0; b = in.Bytes() {
			if batches = append(batches, b); len(b) < records.HeaderBytes {
				return errMalformed
			}
		}
		if !in.Ok() || place >= count || answer.Kind < replication.Copy || answer.Kind > replication.Restart {
			return errMalformed
		}
		follow(place, answer, batches)
	}
	return nil
}
