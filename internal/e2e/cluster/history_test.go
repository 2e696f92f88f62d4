//go:build linux

package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// partition names one partition of a topic.
type partition struct {
	topic string
	index int32
}

func (p partition) String() string { return fmt.Sprintf("%s-%d", p.topic, p.index) }

// record is the nth, from 1, that a producer made for a partition.
type record struct {
	producer string
	number   int
}

func (r record) String() string { return fmt.Sprintf("%s %d", r.producer, r.number) }

// parseRecord makes a record that nobody produced of a value that it can't read.
func parseRecord(value []byte) (r record) {
	if _, err := fmt.Sscanf(string(value), "%s %d", &r.producer, &r.number); err != nil || r.String() != string(value) {
		return record{producer: fmt.Sprintf("%q", value)}
	}
	return r
}

// sighting is a broker's word that a record is at an offset.
type sighting struct {
	record
	offset int64
	fault  int // the number of the latest fault then
}

// latest is a leader's answer to the question where its partition ends.
type latest struct {
	epoch  int32
	offset int64
	fault  int
}

// trace is all that is known of one partition. Its slices are in the order of time.
type trace struct {
	made    map[string]int        // by producer
	acks    map[string][]sighting // by producer
	reads   map[string][]sighting // by consumer; each begins at offset 0
	latests []latest

	commits     map[string]int64 // the highest that is acknowledged, by group
	resumptions []resumption

	log      []sighting        // as it is served at the end
	replicas map[int32][]batch // as they are stored at the end, by broker
}

func newTrace() *trace {
	return &trace{
		made: map[string]int{}, commits: map[string]int64{},
		acks: map[string][]sighting{}, reads: map[string][]sighting{}, replicas: map[int32][]batch{},
	}
}

// history collects what the clients are told. It is safe for concurrent use.
type history struct {
	mu         sync.Mutex
	traces     map[partition]*trace
	fault      int
	complaints map[string]error // the first of each client
}

func newHistory(partitions []partition) *history {
	h := &history{traces: map[partition]*trace{}, complaints: map[string]error{}}
	for _, p := range partitions {
		h.traces[p] = newTrace()
	}
	return h
}

func (h *history) with(p partition, use func(*trace)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	use(h.traces[p])
}

func (h *history) beginFault(number int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fault = number
}

func (h *history) faultNumber() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.fault
}

// next makes a producer's next record.
func (h *history) next(p partition, producer string) (r record) {
	h.with(p, func(t *trace) {
		t.made[producer]++
		r = record{producer, t.made[producer]}
	})
	return r
}

// unanswered returns how many records a producer has made since the last that was acknowledged.
func (h *history) unanswered(p partition, producer string) (count int) {
	h.with(p, func(t *trace) { count = t.made[producer] - last(t.acks[producer]).number })
	return count
}

// position returns the offset that a consumer reads next.
func (h *history) position(consumer string, p partition) (offset int64) {
	h.with(p, func(t *trace) { offset = last(t.reads[consumer]).offset + 1 })
	return offset
}

func (h *history) noteAck(p partition, r record, offset int64) {
	h.with(p, func(t *trace) { t.acks[r.producer] = append(t.acks[r.producer], sighting{r, offset, h.fault}) })
}

func (h *history) noteRead(p partition, consumer string, value []byte, offset int64) {
	r := parseRecord(value)
	h.with(p, func(t *trace) { t.reads[consumer] = append(t.reads[consumer], sighting{r, offset, h.fault}) })
}

func (h *history) noteLatest(p partition, epoch int32, offset int64) {
	h.with(p, func(t *trace) { t.latests = append(t.latests, latest{epoch, offset, h.fault}) })
}

// complain notes an answer that a sound cluster never gives.
func (h *history) complain(client string, p partition, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.complaints[client] == nil {
		h.complaints[client] = fmt.Errorf("%s on %v, at fault %d: %w", client, p, h.fault, err)
	}
}

func (h *history) complaint() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return errors.Join(slices.Collect(maps.Values(h.complaints))...)
}

// last returns the last sighting, or one that comes before all.
func last(sightings []sighting) sighting {
	if len(sightings) == 0 {
		return sighting{offset: -1}
	}
	return sightings[len(sightings)-1]
}

// progress returns a condition: that on every partition each producer has been answered for a record
// made after this call, and each consumer has read a record that was new then.
func (h *history) progress(producers, consumers []string) func() error {
	var conditions []func() error
	for p := range h.traces {
		for _, name := range producers {
			conditions = append(conditions, h.passing(p, name,
				func(t *trace) int64 { return int64(t.made[name]) },
				func(t *trace) int64 { return int64(last(t.acks[name]).number) }))
		}
		for _, name := range consumers {
			conditions = append(conditions, h.reading(name, p))
		}
	}
	return all(conditions)
}

func all(conditions []func() error) func() error {
	return func() (err error) {
		for _, condition := range conditions {
			err = errors.Join(err, condition())
		}
		return err
	}
}

// reading returns the condition that a consumer has read beyond what is acknowledged now.
func (h *history) reading(consumer string, p partition) func() error {
	return h.passing(p, consumer,
		func(t *trace) int64 { return last(t.acks[pipelinedProducer]).offset },
		func(t *trace) int64 { return last(t.reads[consumer]).offset })
}

// passing returns the condition that a client's position is beyond what the goal is now.
func (h *history) passing(p partition, client string, goal, position func(*trace) int64) func() error {
	var mark int64
	h.with(p, func(t *trace) { mark = goal(t) })
	return func() (err error) {
		h.with(p, func(t *trace) {
			if at := position(t); at <= mark {
				err = fmt.Errorf("%s is stuck on %v at %d, and should pass %d", client, p, at, mark)
			}
		})
		return err
	}
}
