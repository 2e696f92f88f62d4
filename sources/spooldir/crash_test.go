package spooldir

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

// dyingChannel commits so many batches, loses the next, and ends the run. It goes further than
// a channel that delivers exactly once, and drops events at or below the highest position of their stream.
type dyingChannel struct {
	batchesLeft int
	die         context.CancelFunc
	marks       map[string]int64
	arrived     map[string]bool
}

func (c *dyingChannel) Emit(_ context.Context, b *event.Batch, commit func()) error {
	defer b.Release()
	if c.batchesLeft--; c.batchesLeft < 0 {
		c.die()
		return nil
	}
	for _, e := range sourcetest.Events(b) {
		if e.Range.End > c.marks[e.Stream] {
			c.marks[e.Stream], c.arrived[e.Body] = e.Range.End, true
		}
	}
	commit()
	return nil
}

// Between runs that die at random, files grow and come under used names, and the cursor falls back
// to any earlier one, which is more than a power cut can do.
func TestNoLineIsLostToCrashesAndStaleCursors(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			s := newSpool(t)
			s.WhenDone = []string{renameWhenDone, deleteWhenDone, keepWhenDone}[seed%3]
			channel := &dyingChannel{marks: map[string]int64{}, arrived: map[string]bool{}}
			var written []string
			var cursors [][]byte
			for round := range 25 {
				for i := range 2 {
					// All files begin alike.
					lines, content := numbered(fmt.Sprintf("%d-%d-", round, i), 1+random.IntN(20))
					written = append(written, lines...)
					s.append(fmt.Sprint(random.IntN(4), ".log"), "header\n"+content)
				}
				s.runUntilDeath(channel, random.IntN(3), random.IntN(2) == 0)
				if cursor, err := os.ReadFile(s.cursorPath()); err == nil {
					cursors = append(cursors, cursor)
					s.must(os.WriteFile(s.cursorPath(), cursors[max(0, len(cursors)-1-random.IntN(4))], 0o600))
				}
			}
			s.runUntilDeath(channel, len(written), true)
			for _, line := range written {
				if !channel.arrived[line] {
					t.Fatalf("lost %s", line)
				}
			}
			for _, name := range s.names() {
				if s.WhenDone != keepWhenDone && !strings.HasSuffix(name, s.DoneSuffix) {
					t.Errorf("%s was not finished", name)
				}
			}
		})
	}
}

func (s *spool) runUntilDeath(c *dyingChannel, batches int, closes bool) {
	ctx, die := context.WithTimeout(context.Background(), patience)
	defer die()
	c.batchesLeft, c.die = batches, die
	source := s.prepare(true).source
	s.must(source.Run(ctx, c))
	if closes {
		s.must(source.Close())
	}
}
