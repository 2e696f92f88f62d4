package kafka

import (
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/kafkaclient/consumer"
	"github.com/millrace/millrace/pipelines/event"
)

const (
	maxBatchBytes = 256 << 10
	// What a batch spends on each event and header, beside their bytes.
	eventOverheadBytes  = 32
	headerOverheadBytes = 40
	// lastYear is the last that an event's time can hold.
	lastYear = 2261
)

// newBatch makes events of as many of the records as fit, and of at least one if there are any.
func newBatch(stream string, d *consumer.Delivery, records []consumer.Record) *event.Batch {
	b := event.New(stream)
	b.SetHeader(event.Header{Name: "topic", Value: d.Topic})
	b.SetHeader(event.Header{Name: "partition", Value: strconv.Itoa(int(d.Number))})
	count, bodyBytes, textBytes := measure(records)
	b.Grow(bodyBytes)
	var text texts
	text.Grow(textBytes)
	var headers []event.Header
	now := time.Now()
	latest := time.Date(lastYear+1, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, record := range records[:count] {
		headers = headers[:0]
		if record.Key != nil {
			headers = append(headers, event.Header{Name: event.KeyHeader, Value: text.of(record.Key)})
		}
		for _, h := range record.Headers {
			headers = append(headers, event.Header{Name: text.of(h.Key), Value: text.of(h.Value), Forward: true})
		}
		at := record.Time
		if at.IsZero() || !at.Before(latest) {
			at = now
		}
		b.Append(record.Value, at, event.Range{Begin: record.Offset, End: record.Offset + 1}, headers...)
	}
	return b
}

// measure returns how many of the records make a batch, and the bytes of their values and of their keys and headers.
func measure(records []consumer.Record) (count, bodyBytes, textBytes int) {
	bytes := 0
	for _, record := range records {
		text := len(record.Key)
		for _, h := range record.Headers {
			text += len(h.Key) + len(h.Value)
		}
		bytes += eventOverheadBytes + len(record.Value) + text + len(record.Headers)*headerOverheadBytes
		if bytes > maxBatchBytes && count > 0 {
			break
		}
		count, bodyBytes, textBytes = count+1, bodyBytes+len(record.Value), textBytes+text
	}
	return count, bodyBytes, textBytes
}

// texts makes all the strings of a batch from one allocation.
type texts struct{ strings.Builder }

func (t *texts) of(data []byte) string {
	t.Write(data)
	return t.String()[t.Len()-len(data):]
}
