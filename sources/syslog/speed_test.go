package syslog

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

var filler = strings.Repeat("x", 170)

func rfc3164(i int) string {
	return fmt.Sprintf("<13>Mar  3 10:00:00 web1 app[812]: %s %06d\n", filler, i)
}

func rfc5424(i int) string {
	return counted(fmt.Sprintf(`<13>1 2026-03-03T10:00:00.%06dZ web1 app 812 - [meta seq="%d"] %s`, i, i, filler))
}

func manyHosts(i int) string {
	return fmt.Sprintf("<%d>Mar  3 10:%02d:00 web%d app%d[%d]: %s\n", i%192, i%60, i%50, i%7, i, filler)
}

func sample(form func(int) string, messages int) (stream []byte) {
	for i := range messages {
		stream = append(stream, form(i)...)
	}
	return stream
}

const sampleMessages = 10_000

func reportPerMessage(b *testing.B) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*sampleMessages), "ns/message")
}

func BenchmarkBytesToBatches(b *testing.B) {
	for name, form := range map[string]func(int) string{"rfc3164": rfc3164, "rfc5424": rfc5424, "many_hosts": manyHosts} {
		b.Run(name, func(b *testing.B) {
			stream := sample(form, sampleMessages)
			f := newFeeder(b, new(sourcetest.Pipeline).Env(), emitFunc(func(*event.Batch) {}), unchanged)
			b.SetBytes(int64(len(stream)))
			b.ReportAllocs()
			for b.Loop() {
				f.feed(stream, batchBytes)
			}
			reportPerMessage(b)
		})
	}
}

func BenchmarkTCP(b *testing.B) {
	var events atomic.Int64
	r := open(b, unchanged).run(emitFunc(func(batch *event.Batch) { events.Add(int64(batch.Len())) }))
	conn, stream := r.dial(), sample(rfc3164, sampleMessages)
	b.SetBytes(int64(len(stream)))
	b.ReportAllocs()
	b.ResetTimer()
	for range b.N {
		_, err := conn.Write(stream)
		must(b, err)
	}
	r.await("all events", func() bool { return events.Load() == int64(b.N*sampleMessages) })
	reportPerMessage(b)
}
