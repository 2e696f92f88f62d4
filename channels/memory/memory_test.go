package memory

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace/millrace/channels/internal/queue"
	"github.com/millrace/millrace/pipelines/event"
)

func TestOnlyASourceThatCanWaitKeepsToTheSinksPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &channel{maxBytes: 1 << 20, turns: queue.NewTurns()}
		put := func(stream string) time.Duration {
			b, began := event.New(stream), time.Now()
			defer b.Release()
			b.Append(make([]byte, 64<<10), began, event.Range{})
			if err := c.Put(t.Context(), b, func() {}); err != nil {
				t.Fatal(err)
			}
			return time.Since(began)
		}
		for range amplyReady {
			if took := put("file"); took > 0 {
				t.Errorf("a short queue cost %s", took)
			}
		}
		time.AfterFunc(time.Millisecond, func() { _, _ = c.Take(t.Context()) })
		if took := put("file"); took != time.Millisecond {
			t.Errorf("it waited %s for a sink that took a batch after 1ms", took)
		}
		if took := put("file"); took < fillTime/16 || took > fillTime/4 {
			t.Errorf("it waited %s for a sink that takes nothing", took)
		}
		if took := put(""); took > 0 {
			t.Errorf("a batch of no stream waited %s", took)
		}
	})
}
