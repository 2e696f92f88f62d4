package kafka_test

import (
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/pipelines/event"
)

func TestRecordsArriveWholeAtEveryWidthOfTheirLengths(t *testing.T) {
	var texts []string
	for _, around := range []int{0, 21, 64, 2730, 8192} { // where a field's length, or that of three, takes another byte
		for length := max(0, around-8); length <= around+2; length++ {
			texts = append(texts, strings.Repeat("x", length))
		}
	}
	at := func(i int) time.Time { return time.UnixMilli(1<<40 - int64(i*i*i*i)*int64(1-i%2*2)) }
	for _, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		s := start(newCluster(t, nil), "key = event.body\npartition = 0\ncompression = \""+codec+`"`)
		b := event.New("")
		for i, text := range texts {
			b.Append([]byte(text), at(i), event.Range{}, event.Header{Name: "h", Value: text, Forward: true})
		}
		s.putBatch(b)
		records := s.stored()[0]
		if len(records) != len(texts) {
			t.Fatalf("%s: %d records, want %d", codec, len(records), len(texts))
		}
		for i, r := range records {
			if text := texts[i]; string(r.Key) != text || string(r.Value) != text || string(r.Headers[0].Value) != text || !r.Timestamp.Equal(at(i)) {
				t.Errorf("%s: the record of %d bytes at %v arrived with %d at %v", codec, len(text), at(i), len(r.Value), r.Timestamp)
			}
		}
	}
}

func TestEventFromBefore1970HoldsUpNoOther(t *testing.T) {
	s := start(newCluster(t, nil), "partition = 0")
	b := event.New("")
	b.Append([]byte("early"), time.Unix(-3600, 0), event.Range{})
	b.Append([]byte("late"), time.Unix(3600, 0), event.Range{})
	s.putBatch(b)
	if records := s.stored()[0]; len(records) != 2 || records[0].Timestamp.Unix() != 0 || !records[1].Timestamp.Equal(time.Unix(3600, 0)) {
		t.Errorf("got %v", records)
	}
}
