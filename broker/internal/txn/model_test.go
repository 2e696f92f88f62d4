package txn

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/broker/internal/partition"
)

const timeoutMs = 1000

var names = []partition.Name{{Topic: "a"}, {Topic: "a", Index: 1}, {Topic: "b"}}

// world is one transactional id: a coordinator that can die at any step, partitions, and rival producers.
type world struct {
	*rapid.T
	nowMs, unusedID int64

	table   *Table
	log     []kmsg.Record // committed
	unsaved []Save
	reply   func()   // held back until the id is saved
	endings []Ending // with the partitions that lack their markers

	open    map[partition.Name]*transaction
	epochs  map[partition.Name]Producer // the latest that each has seen
	clients []*client
	all     []*transaction
	granted map[Producer]*client
}

type client struct {
	Producer
	bumping bool
	current *transaction
}

type transaction struct {
	by        Producer
	added     []partition.Name
	written   int
	wanted    *bool // the outcome that was asked for
	confirmed bool
	markedAs  []bool
	outlived  bool // a later producer got the id before the end was asked for
}

func newWorld(t *rapid.T) *world {
	w := &world{T: t, unusedID: 1, open: map[partition.Name]*transaction{}, epochs: map[partition.Name]Producer{}, granted: map[Producer]*client{}}
	if rapid.Bool().Draw(t, "near the last epoch") {
		w.log = append(w.log, Save{ID: "id", Status: &Status{Producer: Producer{0, fencingEpoch - 4}, BumpedFrom: Nobody}}.Record())
	}
	w.table = NewTable(w.replay(), 1)
	return w
}

func (w *world) replay() map[string]*Status {
	saved := map[string]*Status{}
	for _, record := range w.log {
		if err := Replay(saved, record); err != nil {
			w.Fatal(err)
		}
	}
	return saved
}

func (w *world) collect() {
	w.unsaved, w.endings = append(w.unsaved, w.table.TakeSaves()...), append(w.endings, w.table.TakeEndings()...)
}

// answer is the caller's second duty.
func (w *world) answer(err error, success func()) {
	switch w.collect(); {
	case err != nil:
	case w.table.IsSaving("id"):
		w.reply = success
	default:
		success()
	}
}

func (w *world) save() {
	if len(w.unsaved) == 0 {
		return
	}
	save := w.unsaved[0]
	w.log, w.unsaved = append(w.log, save.Record()), w.unsaved[1:]
	w.table.Saved(save)
	if w.collect(); !save.InForce && w.reply != nil {
		w.reply()
		w.reply = nil
	}
	if len(w.unsaved) == 0 && !reflect.DeepEqual(w.replay(), maps.Collect(w.table.All())) {
		w.Fatalf("a replay gives %+v, and memory has %+v", w.replay()["id"], w.table.Status("id"))
	}
}

func (w *world) mark() {
	if len(w.endings) == 0 {
		return
	}
	e := &w.endings[0]
	if len(e.Partitions) == 0 {
		w.table.Ended(*e, w.nowMs)
		w.endings = w.endings[1:]
		w.collect()
		return
	}
	name := e.Partitions[0]
	if t := w.open[name]; t != nil && t.by.ID == e.Producer.ID {
		t.markedAs = append(t.markedAs, e.Commit)
		delete(w.open, name)
	}
	w.epochs[name], e.Partitions = e.Producer, e.Partitions[1:]
}

// failOver keeps any part of what was written but not known to be committed.
func (w *world) failOver() {
	for _, save := range w.unsaved[:rapid.IntRange(0, len(w.unsaved)).Draw(w.T, "survivors")] {
		w.log = append(w.log, save.Record())
	}
	w.table, w.unsaved, w.reply, w.endings = NewTable(w.replay(), 1), nil, nil, nil
	w.collect()
}

func (w *world) settle() {
	for len(w.unsaved)+len(w.endings) > 0 {
		w.save()
		w.mark()
	}
}

func (w *world) claim(c *client) {
	w.unusedID++
	p, err := w.table.Init("id", Claim{Current: c.Producer, TimeoutMs: timeoutMs, Unused: new(w.unusedID)}, w.nowMs)
	c.bumping = true
	w.answer(err, func() {
		if w.granted[p] != nil || p.Epoch < 0 || p.Epoch == fencingEpoch {
			w.Fatalf("%v was granted, which is no fresh epoch", p)
		}
		if len(w.open) > 0 {
			w.Fatalf("%v was granted while a transaction is open in %v", p, slices.Collect(maps.Keys(w.open)))
		}
		for _, t := range w.all {
			t.outlived = t.outlived || t.wanted == nil
		}
		w.granted[p], *c = c, client{Producer: p}
		if !slices.Contains(w.clients, c) {
			w.clients = append(w.clients, c)
		}
	})
}

func (w *world) add(c *client, name partition.Name) {
	if c.current == nil {
		c.current = &transaction{by: c.Producer}
		w.all = append(w.all, c.current)
	}
	if t := c.current; t.wanted == nil {
		w.answer(w.table.Add("id", c.Producer, []partition.Name{name}, w.nowMs), func() { t.added = append(t.added, name) })
	}
}

// write may be a delayed one, of a transaction that is over. It then joins the next at most.
func (w *world) write(c *client, name partition.Name) {
	t := c.current
	if seen := w.epochs[name]; w.open[name] != nil || seen.ID == c.ID && seen.Epoch > c.Epoch {
		return
	}
	switch err := w.table.Verify("id", c.Producer, name); {
	case err == nil && t == nil:
		w.Fatalf("%v may write to %v outside a transaction", c.Producer, name)
	case err == nil:
		w.open[name] = t
		t.written++
	case errors.Is(err, kerr.InvalidTxnState) && t != nil && t.wanted == nil && slices.Contains(t.added, name):
		w.Fatalf("the coordinator has forgotten %v", name)
	}
}

func (w *world) end(c *client, commit bool) {
	t := c.current
	if t == nil || len(t.added) == 0 {
		return
	}
	if t.wanted == nil {
		t.wanted = &commit
	}
	err := w.table.End("id", c.Producer, *t.wanted, w.nowMs)
	if errors.Is(err, kerr.InvalidTxnState) {
		w.Fatalf("%v cannot end its transaction, or end it again", c.Producer)
	}
	w.answer(err, func() {
		if t.confirmed = true; rapid.Bool().Draw(w.T, "the reply arrives") {
			c.current = nil
		}
	})
}

func (w *world) passTime() {
	w.nowMs += rapid.Int64Range(0, timeoutMs).Draw(w.T, "ms")
	w.table.AbortOverdue(w.nowMs)
	w.table.Expire(w.nowMs - 2*timeoutMs)
	w.collect()
}

func (w *world) step() {
	switch action := rapid.IntRange(0, 15).Draw(w.T, "action"); {
	case action < 3:
		w.save()
	case action < 5:
		w.mark()
	case action == 5:
		w.failOver()
	case action == 6:
		w.passTime()
	case action == 7 || len(w.clients) == 0:
		w.claim(&client{Producer: Nobody})
	default:
		w.act(w.clients[max(0, len(w.clients)-1-rapid.IntRange(0, 5).Draw(w.T, "age")/4)], action)
	}
	if rapid.Bool().Draw(w.T, "a quick disk") {
		w.save()
	}
}

func (w *world) act(c *client, action int) {
	switch name := rapid.SampledFrom(names).Draw(w.T, "partition"); {
	case action == 8 || c.bumping:
		w.claim(c)
	case action < 11:
		w.add(c, name)
	case action < 14:
		for _, name := range names {
			w.write(c, name)
		}
	default:
		w.end(c, rapid.Bool().Draw(w.T, "commit"))
	}
}

func (w *world) check(t *transaction) {
	committed := slices.Contains(t.markedAs, true)
	switch {
	case len(t.markedAs) != t.written:
		w.Fatalf("a transaction hangs: %+v", t)
	case committed && slices.Contains(t.markedAs, false):
		w.Fatalf("a transaction is torn: %+v", t)
	case committed && (t.wanted == nil || !*t.wanted):
		w.Fatalf("a transaction was committed unasked: %+v", t)
	case t.confirmed && t.outlived:
		w.Fatalf("a fenced producer ended a transaction: %+v", t)
	case t.confirmed && t.written > 0 && committed != *t.wanted:
		w.Fatalf("a transaction did not end as was confirmed: %+v", t)
	}
}

func TestTransactionsAreAtomicAndEndThroughFailoversTimeoutsAndRivals(t *testing.T) {
	spanning := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		for range 600 {
			w.step()
		}
		w.settle()
		w.table.AbortOverdue(w.nowMs + timeoutMs + 1)
		w.collect()
		w.settle()
		for _, transaction := range w.all {
			if w.check(transaction); transaction.written > 1 {
				spanning[transaction.markedAs[0]]++
			}
		}
	})
	if spanning[true] == 0 || spanning[false] == 0 {
		t.Errorf("of the transactions over several partitions, %d committed and %d aborted", spanning[true], spanning[false])
	}
}
