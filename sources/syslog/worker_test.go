package syslog

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/lines"
	"github.com/millrace/millrace/sources/internal/outlet"
	"github.com/millrace/millrace/sources/internal/sourcetest"
	"github.com/millrace/millrace/sources/syslog/internal/frame"
	"github.com/millrace/millrace/sources/syslog/internal/header"
)

type emitFunc func(*event.Batch)

func (f emitFunc) Emit(_ context.Context, b *event.Batch, _ func()) error {
	f(b)
	b.Release()
	return nil
}

// feeder is a connection without a socket.
type feeder struct {
	*worker
	source *source
	framer *frame.Framer
	from   sender
}

func newFeeder(t testing.TB, env component.Env, out component.Emitter, change func(*settings)) *feeder {
	s := defaults()
	change(s)
	env.Once = true
	opened, err := s.Open(env)
	must(t, err)
	src := opened.(*source)
	f := &feeder{source: src, framer: frame.New(header.MaxBytes + src.format.WindowBytes())}
	f.worker = src.newWorker(outlet.Open(t.Context(), 0, out, env))
	f.parser.SetNow(time.Date(2026, 3, 4, 0, 0, 0, 0, time.UTC))
	f.from.rename("peer")
	return f
}

func (f *feeder) feed(stream []byte, readBytes int) {
	take := func(data []byte, more bool) int { return f.take(&f.from, data, more) }
	for read := range slices.Chunk(stream, readBytes) {
		f.framer.Feed(read, take)
		f.Flush()
	}
	f.framer.End(take)
	f.Flush()
}

func FuzzCutsChangeNothing(f *testing.F) {
	f.Add("<13>Mar  3 10:00:00 h a[1]: b\r\n4 <1>a5 hello12 apples\x00tail", uint16(0), uint8(0), uint8(0))
	f.Add(counted("<13>1 2026-03-03T02:00:00Z h a - - [a b=\"c\"] \xEF\xBB\xBF中\n文"), uint16(2), uint8(3), uint8(1))
	f.Add("20000 <189>42: *Mar  3 10:00:00: %A-3-B: \xd6\xd0\xce\xc4", uint16(4100), uint8(255), uint8(1))
	f.Add("<13>Dec 5 10:00:00 h a: \x1b$B4A;z4A;z4A;z", uint16(77), uint8(255), uint8(2))
	f.Fuzz(func(t *testing.T, text string, readBytes uint16, repeats, charset uint8) {
		stream := strings.Repeat(text, 1+min(3*int(repeats), 64<<10/(len(text)+1)))
		read := func(readBytes int) (events []sourcetest.Event, times []int64) {
			out := emitFunc(func(b *event.Batch) {
				events = append(events, sourcetest.Events(b)...)
				for i := range b.Len() {
					times = append(times, b.Time(i).UnixNano())
				}
			})
			newFeeder(t, new(sourcetest.Pipeline).Env(), out, func(s *settings) {
				s.MaxEventSize, s.Charset = 64, []string{"", "GBK", "ISO-2022-JP"}[charset%3]
			}).feed([]byte(stream), readBytes)
			return events, times
		}
		whole, wholeTimes := read(len(stream) + 1)
		if cut, cutTimes := read(int(readBytes) + 1); !reflect.DeepEqual(cut, whole) || !slices.Equal(cutTimes, wholeTimes) {
			t.Errorf("in one read: %.2000s\ncut: %.2000s", fmt.Sprint(whole), fmt.Sprint(cut))
		}
	})
}

func TestEachEventOfABatchHasItsOwnHeaders(t *testing.T) {
	var p sourcetest.Pipeline
	stream := "<13>Mar  3 10:00:00 h a[1]: x\n<11>Mar  3 10:00:00 g a: y\nz\n"
	newFeeder(t, p.Env(), &p, unchanged).feed([]byte(stream), len(stream))
	for i, want := range []map[string]string{
		{"facility": "user", "severity": "notice", "host": "h", "app": "a", "pid": "1", "peer": "peer"},
		{"facility": "user", "severity": "err", "host": "g", "app": "a", "peer": "peer"},
		{"host": "peer", "peer": "peer"},
	} {
		if got := p.Events()[i].Headers; !maps.Equal(got, want) {
			t.Errorf("event %d has %v, want %v", i, got, want)
		}
	}
}

func TestRawBodyKeepsTheHeaderAndTimeIsInTheZone(t *testing.T) {
	const message = "<13>Mar  3 10:00:00 h a: x"
	var got string
	out := emitFunc(func(b *event.Batch) { got = fmt.Sprintf("%s|%s", b.Body(0), b.Time(0).UTC().Format(time.DateTime)) })
	newFeeder(t, new(sourcetest.Pipeline).Env(), out, func(s *settings) { s.Body, s.TimeZone = rawBody, "Asia/Shanghai" }).feed([]byte(message), 5)
	if want := message + "|2026-03-03 02:00:00"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadBytesAreReplacedOrKeptForAReplay(t *testing.T) {
	stream := []byte("<13>a[1]: \xd6\xd0\xce\xc4\n<13>1 - - - - - - \xEF\xBB\xBF中\n")
	var replaced, rejected sourcetest.Pipeline
	env := replaced.Env()
	newFeeder(t, env, &replaced, func(s *settings) { s.Charset = "UTF-8" }).feed(stream, 99)
	got, counters := sourcetest.Bodies(replaced.Events()), env.Status.Counters()
	if !slices.Equal(got, []string{"����", "中"}) || counters["decode_error_bytes"] != 4 || !strings.Contains(replaced.Log(), "U+FFFD") {
		t.Errorf("got %q, %v and the log %s", got, counters, replaced.Log())
	}

	newFeeder(t, rejected.Env(), &rejected, func(s *settings) { s.Charset, s.OnDecodeError = "UTF-8", lines.DeadLetter }).feed(stream, 99)
	mended := newFeeder(t, rejected.Env(), &rejected, func(s *settings) { s.Charset = "GBK" })
	revised, err := mended.source.Revise(t.Context(), rejected.Letters()[0])
	must(t, err)
	if events := sourcetest.Events(revised); len(events) != 1 || events[0].Body != "中文" || events[0].Headers["app"] != "a" {
		t.Errorf("the replay gave %v", events)
	}
	mended.feed(stream, 99)
	if got := sourcetest.Bodies(rejected.Events()); !slices.Equal(got, []string{"中", "中文", "中"}) {
		t.Errorf("got %q", got)
	}
}

func TestBatchesAreBoundedAndSmallOnesStaySmall(t *testing.T) {
	batches := 0
	out := emitFunc(func(b *event.Batch) {
		if batches++; b.Size() > batchBytes || b.Len() == 1 && b.Footprint() > 8<<10 {
			t.Errorf("a batch of %d events and %d bytes holds %d", b.Len(), b.Size(), b.Footprint())
		}
	})
	f := newFeeder(t, new(sourcetest.Pipeline).Env(), out, unchanged)
	f.feed(sample(rfc3164, 5000), 4<<20)
	if f.feed([]byte("x\n"), 2); batches != 5 {
		t.Errorf("%d batches, want 5", batches)
	}
}
