package kafka

import (
	"iter"
	"time"

	"github.com/millrace/millrace/internal/kafkaclient"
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
	sentAt    time.Time // of the latest try
	doubted   bool      // a try that failed may have been stored all the same
	sequenced bool
	stamp     stamp
	timing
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
	first.refused = c.refused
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
