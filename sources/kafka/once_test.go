package kafka

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/kafkaclient/consumer"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
	"github.com/millrace/millrace/sources/internal/sourcetest"
)

// relay is the runs of one data directory, whose channel drops repeats and never forgets.
type relay struct {
	site
	stateDir string
	ledger   sourcetest.Ledger
}

// run reads so many records, and commits them or not.
func (x *relay) run(records int, commits bool) {
	r := x.reader()
	r.ExactlyOnce(&r.env, &x.ledger)
	r.env.StateDir, r.env.Saved = x.stateDir, func(component.Resumption) {}
	if !commits {
		r.Hold()
	}
	r.start().await(records)
	r.stop()
}

func (x *relay) expect(want ...string) {
	x.t.Helper()
	if got := sourcetest.Bodies(x.ledger.Events); !slices.Equal(got, want) {
		x.t.Fatalf("the channel has %q, want %q", got, want)
	}
}

func TestUncommittedRecordsAreKnownAgainButThoseOfAResetOrANewTopicAreNot(t *testing.T) {
	t.Parallel()
	x := &relay{site: newSite(t, 1), stateDir: t.TempDir()}
	x.setOffset(topic, 0)
	x.write(topic, 0, "a", "b")
	x.run(2, false)
	x.write(topic, 0, "c")
	x.run(3, true)
	x.expect("a", "b", "c")

	x.setOffset(topic, 1)
	x.run(2, false)
	x.run(2, true)
	x.expect("a", "b", "c", "b", "c")

	x.createAgain()
	x.write(topic, 0, "x", "y")
	x.run(2, true)
	x.expect("a", "b", "c", "b", "c", "x", "y")
}

// stalling is a pipeline whose channel is full until room is closed.
type stalling struct {
	component.Emitter
	waits, room chan struct{}
}

func (s stalling) Emit(ctx context.Context, b *event.Batch, commit func()) error {
	if b.Len() > 0 {
		select {
		case s.waits <- struct{}{}:
			<-s.room
		case <-s.room:
		}
	}
	return s.Emitter.Emit(ctx, b, commit)
}

func TestATopicThatIsCreatedAgainDuringAStallIsNotReadAsTheOldOne(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	r := s.reader()
	r.env.StateDir, r.settings.Poll = t.TempDir(), time.Hour
	r.ExactlyOnce(&r.env, new(sourcetest.Ledger))
	full := stalling{r.out, make(chan struct{}), make(chan struct{})}
	r.out = full
	// The first answer has no room for the second record, so the fetcher comes to hold that one.
	s.write(topic, 0, strings.Repeat("a", 12<<10), strings.Repeat("b", 12<<10))
	r.start()
	<-full.waits
	s.createAgain()
	s.write(topic, 0, "x", "y", "z")
	close(full.room)
	var got []string
	agenttest.WaitFor(t, "the new topic", func() bool {
		got = slices.DeleteFunc(sourcetest.Bodies(r.Events()), func(body string) bool { return len(body) > 1 })
		return slices.Contains(got, "z")
	})
	if !slices.Equal(got, []string{"x", "y", "z"}) {
		t.Errorf("got %q", got)
	}
}

func TestRecordsOfAnotherEpochAreAnotherStreamAndWaitForTheCommitsBefore(t *testing.T) {
	t.Parallel()
	r, records := &reading{Name: "r"}, []consumer.Record{{Epoch: 1}, {Epoch: 1}, {Epoch: 2}}
	committed, entered := make(chan struct{}), make(chan string)
	if stream, taken := r.enter(t.Context(), records, committed); stream != "r@1" || len(taken) != 2 {
		t.Fatalf("%d records went to %q", len(taken), stream)
	}
	go func() {
		stream, _ := r.enter(t.Context(), records[2:], nil)
		entered <- stream
	}()
	select {
	case <-entered:
		t.Fatal("the next stream began before the last was committed")
	case <-time.After(20 * time.Millisecond):
	}
	close(committed)
	if stream := <-entered; stream != "r@2" {
		t.Errorf("the next stream is %q", stream)
	}
}

func TestCursorOfVersion1KeepsItsReadingUnlessTheLogWasCut(t *testing.T) {
	t.Parallel()
	env := new(sourcetest.Pipeline).Env()
	env.StateDir = t.TempDir()
	must(t, os.CopyFS(env.StateDir, os.DirFS("testdata/v1")))
	rs, err := loadReadings(env, group)
	must(t, err)
	const partition, name = "kafka:cluster/logs/id/0", "kafka:B4IRNJCYEUKZZFCE245G5BIDEE"
	if r, err := rs.of(t.Context(), &consumer.Delivery{Stream: partition, From: 7, Next: 9}); err != nil || r.Name != name {
		t.Fatalf("got %+v, %v", r, err)
	}
	if r, err := rs.of(t.Context(), &consumer.Delivery{Stream: partition, From: 9, Next: 7, Jump: &consumer.Jump{From: 9, To: 7}}); err != nil || r.Name == name {
		t.Fatalf("after a cut, got %+v, %v", r, err)
	}
}

func TestTheCursorForgetsDeletedTopics(t *testing.T) {
	t.Parallel()
	x := &relay{site: newSite(t, 1), stateDir: t.TempDir()}
	x.write(topic, 0, "a")
	x.run(1, true)
	x.createAgain()
	x.write(topic, 0, "x")
	x.run(1, true)
	env := new(sourcetest.Pipeline).Env()
	env.StateDir = x.stateDir
	if rs, err := loadReadings(env, group); err != nil || len(rs.all) != 1 {
		t.Errorf("it has %d partitions, %v", len(rs.all), err)
	}
}

func TestTheChannelsMayForgetWhatTheGroupHasCommitted(t *testing.T) {
	t.Parallel()
	s, told := newSite(t, 1), make(chan component.Resumption, 1000)
	s.write(topic, 0, "a", "b")
	r := s.reader()
	r.env.StateDir, r.env.ExactlyOnce, r.env.Saved = t.TempDir(), true, func(r component.Resumption) { told <- r }
	stream := r.start().await(2)[0].Stream
	agenttest.WaitFor(t, "the commit", func() bool {
		select {
		case resumption := <-told:
			from, known := resumption(stream)
			return known && from == 2
		default:
			return false
		}
	})
}
