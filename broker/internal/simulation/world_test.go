package simulation

import (
	"container/heap"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/millrace/millrace/broker/internal/liveness"
	"github.com/millrace/millrace/broker/internal/metadata"
)

const ms = time.Millisecond

// world runs a cluster from a seed.
type world struct {
	*cluster
	random *rand.Rand
	climate
	unclean     bool                  // unclean elections may be asked for
	healed      bool                  // nothing goes wrong any more
	partedUntil map[*ledger]time.Time // its fetches are lost

	agenda   agenda
	planned  int
	trace    []*step // the last, as a ring
	steps    int
	cutUntil [maxBrokers + 1][maxBrokers + 1]time.Time // by sender and receiver; 0 is the clients

	controller *node
	monitor    *liveness.Monitor
	producers  []*producer
	consumers  []*consumer
}

// step is one thing that happens, all at once.
type step struct {
	what   string
	detail any
	on     *node   // where; it waits while that is paused
	about  *ledger // the only partition that it can change, or nil for any
	do     func()

	at    int64 // in Unix nanoseconds
	order int
}

func (s *step) String() string {
	text := time.Unix(0, s.at).UTC().Format("05.000 ")
	if s.on != nil {
		text += fmt.Sprintf("broker %d ", s.on.id)
	}
	if s.about != nil {
		text += s.about.String() + " "
	}
	switch detail := s.detail.(type) {
	case nil:
		return text + s.what
	case metadata.Command:
		data, _ := json.Marshal(detail) // it has no field that could fail
		return text + s.what + " " + strings.ReplaceAll(string(data), "-0000-000000000000", "")
	default:
		return fmt.Sprintf("%s%s %+v", text, s.what, detail)
	}
}

// agenda is a heap of the steps to come.
type agenda []*step

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(s any)   { *a = append(*a, s.(*step)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (w *world) after(delay time.Duration, s step) {
	w.planned++
	s.at, s.order = w.now.UnixNano()+int64(delay), w.planned
	heap.Push(&w.agenda, &s)
}

// repeat takes a step again and again, about once a period.
func (w *world) repeat(period time.Duration, s step) {
	once := s.do
	s.do = func() {
		once()
		w.after(period/2+w.upTo(period), s)
	}
	w.after(w.upTo(period), s)
}

// runFor takes the steps that are due, and checks after each.
func (w *world) runFor(span time.Duration) {
	end := w.now.Add(span)
	for w.agenda[0].at <= end.UnixNano() {
		s := heap.Pop(&w.agenda).(*step)
		w.now = time.Unix(0, s.at)
		if s.on != nil && s.on.pausedUntil.After(w.now) {
			w.after(s.on.pausedUntil.Sub(w.now)+w.upTo(5*ms), *s)
			continue
		}
		w.record(s)
		if s.do(); s.about != nil {
			s.about.check()
		} else {
			w.check()
		}
	}
	w.now = end
}

func (w *world) record(s *step) {
	w.trace[w.steps%len(w.trace)] = s
	w.steps++
}

// note adds to the trace what a step chose to do.
func (w *world) note(what string, detail ...any) {
	w.record(&step{what: "  " + what, detail: detail, at: w.now.UnixNano()})
}

func (w *world) lastSteps() string {
	var text strings.Builder
	for i := max(0, w.steps-len(w.trace)); i < w.steps; i++ {
		fmt.Fprintln(&text, w.trace[i%len(w.trace)])
	}
	return text.String()
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

// mishap is a chance that ends when the world is healed.
func (w *world) mishap(p float64) bool { return !w.healed && w.chance(p) }

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit)))
}

func oneOf[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }
