package lines

import (
	"context"
	"strings"
	"testing"

	"github.com/millrace/millrace/pipelines/event"
)

const accessLine = `203.0.113.7 - - [25/Dec/2026:17:21:46 +0800] "GET /api/v1/orders/123456?page=2&size=50 HTTP/1.1" 200 5120 ` +
	`"https://example.com/orders" "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/126"`

var samples = []struct{ name, charset, line string }{
	{"ASCII", "", accessLine + "\n"},
	{"ASCIIAsGBK", "GBK", accessLine + "\n"},
	{"MixedGBK", "GBK", accessLine[:90] + "\xCF\xB5\xCD\xB3\xD7\xB4\xCC\xAC" + accessLine[98:] + "\n"},
	{"ChineseGBK", "GBK", "2026-12-25 INFO " + strings.Repeat("\xCF\xB5\xCD\xB3\xD7\xB4\xCC\xAC\xD6\xD0\xCE\xC4 7", 13) + "\n"},
	{"ChineseUTF8", "UTF-8", "2026-12-25 INFO " + strings.Repeat("系统状态中文 7", 9) + "\n"},
	{"UTF16", "UTF-16LE", strings.Repeat("a\x00\x2D\x4E", 50) + "\n\x00"},
}

func dropBatch(_ context.Context, b *event.Batch, _ Position) error {
	b.Release()
	return nil
}

func discard(r *rig, input string) {
	r.feed(r.format.NewReader(Input{Stream: "s", Emit: dropBatch}), input)
}

func TestLinesCostNoAllocation(t *testing.T) {
	const count = 5000
	for _, s := range samples {
		r, input := newRig(t, s.charset, Replace, defaultMax), strings.Repeat(s.line, count)
		if allocations := testing.AllocsPerRun(1, func() { discard(r, input) }); allocations > count/20 {
			t.Errorf("%s: %v allocations for %d lines", s.name, allocations, count)
		}
	}
}

var joinedSamples = []struct {
	name string
	setup
	line string
}{
	{"Java", setup{rule: "java"}, accessLine + "\n"},
	{"Python", setup{rule: "python"}, "INFO " + accessLine + "\n"},
	{"Go", setup{rule: "go"}, "I1225 " + accessLine + "\n"},
	{"Start", setup{rule: `^\d{3}\.`}, accessLine + "\n"},
	{"CRI", setup{container: true}, cri("stdout", "F", accessLine)},
	{"Docker", setup{container: true}, docker("stdout", accessLine+"\n")},
}

func TestJoinedLinesCostNoAllocation(t *testing.T) {
	const count = 5000
	for _, s := range joinedSamples {
		if s.name == "Start" {
			continue // regexp allocates under the race detector
		}
		r, input := s.rig(t), strings.Repeat(s.line, count)
		if allocations := testing.AllocsPerRun(1, func() { discard(r, input) }); allocations > count/10 {
			t.Errorf("%s: %v allocations for %d lines", s.name, allocations, count)
		}
	}
}

func BenchmarkReader(b *testing.B) {
	for _, s := range samples {
		b.Run(s.name, func(b *testing.B) { measure(b, setup{charset: s.charset}, s.line) })
	}
}

func BenchmarkJoining(b *testing.B) {
	for _, s := range joinedSamples {
		b.Run(s.name, func(b *testing.B) { measure(b, s.setup, s.line) })
	}
}

func measure(b *testing.B, s setup, line string) {
	const count = 50_000
	r, input := s.rig(b), strings.Repeat(line, count)
	b.SetBytes(int64(len(input)))
	b.ReportAllocs()
	for b.Loop() {
		discard(r, input)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/line")
}
