package kafka

import (
	"bytes"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient/consumer"
)

func sampleRecords(count, valueBytes int) (records []consumer.Record) {
	for i := range count {
		records = append(records, consumer.Record{Offset: int64(i), Record: &sarama.Record{
			Key: []byte("web-1"), Value: bytes.Repeat([]byte("x"), valueBytes), Headers: []*sarama.RecordHeader{{Key: []byte("app"), Value: []byte("shop")}},
		}})
	}
	return records
}

func TestABatchIsBoundedUnlessOneRecordIsLarger(t *testing.T) {
	for valueBytes, want := range map[int]int{100 << 10: 2, 1 << 20: 1, 0: 4} {
		if got := newBatch("", &consumer.Delivery{}, sampleRecords(4, valueBytes)).Len(); got != want {
			t.Errorf("a batch took %d records of %d bytes, want %d", got, valueBytes, want)
		}
	}
}

func TestATimeThatNoEventCanHoldBecomesThePresent(t *testing.T) {
	records, began := sampleRecords(2, 1), time.Now()
	records[1].Time = time.UnixMilli(began.UnixMicro()) // a producer's mistake
	b := newBatch("", &consumer.Delivery{}, records)
	for i := range records {
		if at := b.Time(i); at.Before(began) || at.After(time.Now()) {
			t.Errorf("event %d has the time %v", i, at)
		}
	}
}

func BenchmarkNewBatch(b *testing.B) {
	d, records := &consumer.Delivery{Stream: "s"}, sampleRecords(800, 200)
	b.SetBytes(800 * 200)
	b.ReportAllocs()
	for b.Loop() {
		newBatch("", d, records).Release()
	}
}
