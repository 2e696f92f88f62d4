package kafka

import (
	"iter"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/pipelines/event"
)

// chunk is the records of one Kafka record batch. Once sent it keeps its records, so that a broker
// knows a resend for what it is.
type chunk struct {
	partition *partition
	runs      []run
	records   int
	bytes     int
	due       time.Time // when it has lingered enough
	closed    bool      // it takes no more records

	state     chunkState
	restamped bool // it goes with the time of sending
	doubted   bool // a try that failed may have been stored all the same
	sequenced bool
	stamp     stamp
}

// run is the events from one index of a parcel up to another.
type run struct {
	parcel   *parcel
	from, to int
}

type chunkState int

const (
	waiting chunkState = iota
	inFlight
	settled
)

// stamp is what makes a batch idempotent.
type stamp struct {
	kafkaclient.Producer
	sequence int32
}

var noStamp = stamp{kafkaclient.Producer{ID: -1, Epoch: -1}, -1}

// after returns the stamp that follows so many records. Sequences wrap to zero.
func (s stamp) after(records int) stamp {
	s.sequence = (s.sequence + int32(records)) & 0x7fffffff
	return s
}

func (c *chunk) add(p *parcel, i, bytes int) {
	if !extend(c.runs, p, i) {
		c.runs = append(c.runs, run{p, i, i + 1})
	}
	c.records++
	c.bytes += bytes
}

// extend adds a record to the last of the runs, if it follows on.
func extend(runs []run, p *parcel, i int) bool {
	last := len(runs) - 1
	if last < 0 || runs[last].parcel != p || runs[last].to != i {
		return false
	}
	runs[last].to++
	return true
}

// all yields each record as its parcel and its index there.
func (c *chunk) all() iter.Seq2[*parcel, int] { return recordsOf(c.runs) }

func recordsOf(runs []run) iter.Seq2[*parcel, int] {
	return func(yield func(*parcel, int) bool) {
		for _, r := range runs {
			for i := r.from; i < r.to; i++ {
				if !yield(r.parcel, i) {
					return
				}
			}
		}
	}
}

// halves splits a chunk of several records. Each record keeps its sequence number.
func (c *chunk) halves() (first, second *chunk) {
	first = &chunk{partition: c.partition, bytes: batchOverheadBytes, closed: true, doubted: c.doubted, sequenced: c.sequenced, stamp: c.stamp}
	second = new(*first)
	for p, i := range c.all() {
		half := second
		if first.records < c.records/2 {
			half = first
		}
		half.add(p, i, p.recordBytes(i))
	}
	if c.sequenced {
		second.stamp = c.stamp.after(first.records)
	}
	return first, second
}

// encoder turns chunks into Sarama's batches. Those are valid until its next reset.
type encoder struct {
	*settings
	records      []sarama.Record
	pointers     []*sarama.Record
	eventHeaders []event.Header
	headers      []sarama.RecordHeader
	headerRefs   []*sarama.RecordHeader
	headerText   []byte
}

// reset makes room for so many records.
func (e *encoder) reset(records int) {
	if cap(e.records) < records {
		e.records, e.pointers = make([]sarama.Record, records), make([]*sarama.Record, records)
		for i := range e.records {
			e.pointers[i] = &e.records[i]
		}
	}
	e.records, e.headers, e.headerRefs, e.headerText = e.records[:0], e.headers[:0], e.headerRefs[:0], e.headerText[:0]
}

func (e *encoder) encode(c *chunk) *sarama.RecordBatch {
	start := len(e.records)
	e.records = e.records[:start+c.records]
	firstMillis := c.runs[0].parcel.events.Time(c.runs[0].from).UnixMilli()
	restamped := c.restamped || e.Timestamp == "now"
	if restamped {
		firstMillis = time.Now().UnixMilli()
	}
	maxMillis := firstMillis
	delta := 0
	for p, i := range c.all() {
		millis := firstMillis
		if !restamped {
			millis = p.events.Time(i).UnixMilli()
		}
		maxMillis = max(maxMillis, millis)
		record := &e.records[start+delta]
		record.OffsetDelta = int64(delta)
		record.TimestampDelta = time.Duration(millis-firstMillis) * time.Millisecond
		record.Value = p.values.Body(i)
		if p.keys != nil || record.Key != nil {
			record.Key = p.key(i)
		}
		if p.headerBytes != nil {
			record.Headers = e.headersOf(p.events, i)
		} else if record.Headers != nil {
			record.Headers = nil
		}
		delta++
	}
	return &sarama.RecordBatch{
		Version: 2, PartitionLeaderEpoch: -1, Codec: e.Compression, CompressionLevel: sarama.CompressionLevelDefault,
		FirstTimestamp: time.UnixMilli(firstMillis), MaxTimestamp: time.UnixMilli(maxMillis),
		ProducerID: c.stamp.ID, ProducerEpoch: c.stamp.Epoch, FirstSequence: c.stamp.sequence,
		LastOffsetDelta: int32(c.records - 1), Records: e.pointers[start:len(e.records)], IsTransactional: e.ExactlyOnce(),
	}
}

// headersOf may outgrow the encoder's slices; what it returned earlier keeps the old memory alive.
func (e *encoder) headersOf(b *event.Batch, i int) []*sarama.RecordHeader {
	start := len(e.headerRefs)
	e.eventHeaders = e.recordHeaders(e.eventHeaders, b, i)
	for _, h := range e.eventHeaders {
		e.headers = append(e.headers, sarama.RecordHeader{Key: e.bytesOf(h.Name), Value: e.bytesOf(h.Value)})
		e.headerRefs = append(e.headerRefs, &e.headers[len(e.headers)-1])
	}
	return e.headerRefs[start:]
}

func (e *encoder) bytesOf(text string) []byte {
	if text == "" {
		return []byte{} // nil would be sent as null
	}
	e.headerText = append(e.headerText, text...)
	return e.headerText[len(e.headerText)-len(text):]
}
