package event_test

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/millrace/millrace/pipelines/event"
)

type plainEvent struct {
	Body    string
	Nanos   int64
	Range   event.Range
	Headers []event.Header
}

func plain(b *event.Batch) (events []plainEvent) {
	for i := range b.Len() {
		events = append(events, plainEvent{string(b.Body(i)), b.Time(i).UnixNano(), b.Range(i), b.AppendHeaders(nil, i)})
	}
	return events
}

func drawBatch(t *rapid.T) *event.Batch {
	headers := rapid.SliceOfN(rapid.Make[event.Header](), 0, 3)
	b := event.New(rapid.String().Draw(t, "stream"))
	for _, h := range headers.Draw(t, "shared") {
		b.SetHeader(h)
	}
	for range rapid.IntRange(0, 5).Draw(t, "events") {
		b.Append(rapid.SliceOf(rapid.Byte()).Draw(t, "body"), time.Unix(0, rapid.Int64().Draw(t, "time")),
			rapid.Make[event.Range]().Draw(t, "range"), headers.Draw(t, "own")...)
	}
	return b
}

func TestStoredBatchReadsBackWholeOrNotAtAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := drawBatch(t)
		defer b.Release()
		stored, _ := b.AppendBinary(nil)
		got, err := event.Decode(stored)
		if err != nil || got.Stream() != b.Stream() || !reflect.DeepEqual(plain(got), plain(b)) {
			t.Fatalf("got %v, %v; want %v", got, err, plain(b))
		}
		got.Release()
		if _, err := event.Decode(stored[:rapid.IntRange(0, len(stored)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("a cut batch was accepted")
		}
	})
}

func TestOwnHeadersWinAndOffsetComesFromTheRange(t *testing.T) {
	b := event.New("file")
	b.SetHeader(event.Header{Name: "app", Value: "old"})
	b.SetHeader(event.Header{Name: "app", Value: "shared"})
	b.Append([]byte("one"), time.Now(), event.Range{Begin: 0, End: 4})
	b.Append(nil, time.Now(), event.Range{Begin: 4, End: 5}, event.Header{Name: "app", Value: "own", Forward: true})
	want := [][]event.Header{
		{{Name: "app", Value: "shared"}, {Name: "offset", Value: "0"}},
		{{Name: "app", Value: "own", Forward: true}, {Name: "offset", Value: "4"}},
	}
	for i, headers := range want {
		if got := b.AppendHeaders(nil, i); !reflect.DeepEqual(got, headers) {
			t.Errorf("event %d has %v", i, got)
		}
		for _, h := range headers {
			if got, ok := b.Header(i, h.Name); !ok || got != h.Value {
				t.Errorf("event %d: %s is %q", i, h.Name, got)
			}
		}
	}
	if !b.Forwards() || b.Select(0).Forwards() || b.Body(1) == nil {
		t.Error("wrong Forwards, or a nil body")
	}
	if got := plain(b.Select(1)); !reflect.DeepEqual(got, plain(b)[1:]) {
		t.Errorf("selected %v", got)
	}
}

func FuzzDecode(f *testing.F) {
	b := event.New("s")
	b.Append([]byte("body"), time.Unix(1, 0), event.Range{End: 5}, event.Header{Name: "a", Value: "b"})
	stored, _ := b.AppendBinary(nil)
	f.Add(stored)
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := event.Decode(data)
		if err != nil {
			return
		}
		again, _ := first.AppendBinary(nil)
		if second, err := event.Decode(again); err != nil || !reflect.DeepEqual(plain(first), plain(second)) {
			t.Fatalf("%x does not survive being stored again: %v", data, err)
		}
	})
}

func BenchmarkFillEncodeDecode(b *testing.B) {
	line, now := bytes.Repeat([]byte("x"), 200), time.Now()
	var stored []byte
	b.SetBytes(1000 * 200)
	b.ReportAllocs()
	for b.Loop() {
		batch := event.New("file")
		for i := range int64(1000) {
			batch.Append(line, now, event.Range{Begin: i * 201, End: i*201 + 201})
		}
		stored, _ = batch.AppendBinary(stored[:0])
		batch.Release()
		decoded, err := event.Decode(stored)
		if err != nil {
			b.Fatal(err)
		}
		decoded.Release()
	}
}
