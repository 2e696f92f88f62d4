package channels_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/millrace/millrace/channels/memory"
	"github.com/millrace/millrace/channels/wal"
	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/optional"
	"github.com/millrace/millrace/pipelines/component"
)

func (f *fixture) resize(size string) {
	channelType := map[string]component.Type[component.Channel]{"memory": memory.Type(), "wal": wal.Type()}[f.typeName]
	componenttest.Channel(f.t, channelType, `max_size = "`+size+`"`).(optional.Resizer).Resize(f.Channel)
}

func TestOverfillPassesASourceThatWaitsAndAResizeWakesIt(t *testing.T) {
	eachChannel(t, func(t *testing.T, f *fixture) {
		large := strings.Repeat("x", 700<<10)
		f.put(large)
		admitted := make(chan bool)
		go func() { admitted <- f.put(large) }()
		synctest.Wait()
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if err := f.Channel.(optional.Overfiller).Overfill(ended, componenttest.Batch("y"+large), func() {}); err != nil {
			t.Error(err)
		}
		if f.resize("8MiB"); !<-admitted {
			t.Fatal("the source still waits")
		}
		for _, line := range []string{large, "y" + large, large} {
			f.expect(line).Ack()
		}
	})
}

func TestAChannelThatHasShrunkStillHoldsSeveralBatches(t *testing.T) {
	eachChannel(t, func(t *testing.T, f *fixture) {
		f.resize("1GiB")
		line := strings.Repeat("x", 900<<10)
		for i := range 6 {
			if i == 2 {
				f.resize("4MiB")
			}
			f.put(line)
			f.expect(line).Ack()
		}
		for range 3 {
			if !f.put(line) {
				t.Fatal("what was delivered still takes up its room")
			}
		}
	})
}
