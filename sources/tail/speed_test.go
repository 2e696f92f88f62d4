package tail

import (
	"fmt"
	"testing"
	"time"
)

func BenchmarkPollOfAThousandQuietFiles(b *testing.B) {
	r := newRig(b, "*.log")
	for i := range 1000 {
		r.append(fmt.Sprintf("app-%d.log", i), "line\n")
	}
	r.start().after(time.Minute)
	b.ReportAllocs()
	for b.Loop() {
		r.poll()
	}
}

func BenchmarkFirstRunOverTenThousandFiles(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		r := newRig(b, "*.log")
		for i := range 10_000 {
			r.append(fmt.Sprintf("app-%d.log", i), "line\n")
		}
		b.StartTimer()
		r.start().catchUp()
		r.stop()
	}
}
