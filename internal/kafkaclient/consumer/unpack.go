package consumer

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

// unpacker collects the records of one partition's answer.
type unpacker struct {
	records   []Record
	from, end int64
	next      int64
	// ahead are the aborted transactions that have not begun yet, in order; aborting, the producers in one.
	ahead    []*sarama.AbortedTransaction
	aborting map[int64]bool
}

// unpack returns the records from one offset up to another that a reader may see, and the offset to fetch next.
func unpack(block *sarama.FetchResponseBlock, from, end int64, isolation sarama.IsolationLevel) ([]Record, int64) {
	u := unpacker{from: from, end: end, next: from, aborting: map[int64]bool{}}
	if isolation == sarama.ReadCommitted {
		u.ahead = slices.SortedFunc(slices.Values(block.AbortedTransactions), func(a, b *sarama.AbortedTransaction) int {
			return cmp.Compare(a.FirstOffset, b.FirstOffset)
		})
	}
	if len(block.RecordsSet) == 0 {
		u.next = AfterEmptyBatches(block)
	}
	u.records = make([]Record, 0, countRecords(block))
	for _, set := range block.RecordsSet {
		if set.RecordBatch != nil {
			u.addBatch(set.RecordBatch)
		} else {
			u.addMessages(set.MsgSet)
		}
	}
	return u.records, max(from, min(u.next, end))
}

func countRecords(block *sarama.FetchResponseBlock) (count int) {
	for _, set := range block.RecordsSet {
		if set.RecordBatch != nil {
			count += len(set.RecordBatch.Records)
		}
	}
	return count
}

// AfterEmptyBatches returns the offset that follows an answer's batches, or 0. Compaction leaves batches without
// records, and an answer may hold nothing else. Sarama drops them, and does not export the one trace that it keeps.
func AfterEmptyBatches(block *sarama.FetchResponseBlock) int64 {
	next := reflect.ValueOf(block).Elem().FieldByName("recordsNextOffset")
	if next.Kind() != reflect.Pointer || next.IsNil() {
		return 0
	}
	return next.Elem().Int()
}

func (u *unpacker) addBatch(batch *sarama.RecordBatch) {
	if batch.PartialTrailingRecord {
		u.next = max(u.next, batch.FirstOffset) // the answer was cut off in it
		return
	}
	u.next = max(u.next, batch.LastOffset()+1)
	for len(u.ahead) > 0 && u.ahead[0].FirstOffset <= batch.LastOffset() {
		u.aborting[u.ahead[0].ProducerID] = true
		u.ahead = u.ahead[1:]
	}
	if batch.Control {
		delete(u.aborting, batch.ProducerID)
		return
	}
	if batch.IsTransactional && u.aborting[batch.ProducerID] {
		return
	}
	for _, record := range batch.Records {
		u.add(Record{record, batch.FirstOffset + record.OffsetDelta, timeOf(batch, record), batch.PartitionLeaderEpoch})
	}
}

func timeOf(batch *sarama.RecordBatch, record *sarama.Record) time.Time {
	if batch.LogAppendTime {
		return batch.MaxTimestamp
	}
	first := batch.FirstTimestamp
	if first.IsZero() { // the first record has none, and the others count from that -1
		first = time.UnixMilli(-1)
	}
	if at := first.Add(record.TimestampDelta); at.Unix() >= 0 {
		return at
	}
	return time.Time{}
}

// addMessages reads the format from before Kafka 0.11, which old logs still hold.
func (u *unpacker) addMessages(set *sarama.MessageSet) {
	for _, outer := range set.Messages {
		inner := outer.Messages()
		for _, message := range inner {
			record := Record{Record: &sarama.Record{Key: message.Msg.Key, Value: message.Msg.Value}, Offset: message.Offset, Time: message.Msg.Timestamp}
			if message.Msg.Version >= 1 { // its offset is relative, and the outer one is that of the last
				record.Offset += outer.Offset - inner[len(inner)-1].Offset
			}
			if outer.Msg.LogAppendTime {
				record.Time = outer.Msg.Timestamp
			}
			u.add(record)
		}
		u.next = max(u.next, outer.Offset+1)
	}
}

func (u *unpacker) add(record Record) {
	if u.from <= record.Offset && record.Offset < u.end {
		u.records = append(u.records, record)
	}
}
