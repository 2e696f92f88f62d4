//go:build linux

package cluster

import (
	"encoding/binary"
	"maps"
	"slices"
	"testing"
)

// soundTrace has two idempotent records and then two of acks=1, all acknowledged, read and stored.
func soundTrace() *trace {
	t := newTrace()
	for offset, r := range []record{{franzProducer, 1}, {franzProducer, 2}, {hastyProducer, 1}, {hastyProducer, 2}} {
		s := sighting{record: r, offset: int64(offset)}
		t.made[r.producer]++
		t.acks[r.producer] = append(t.acks[r.producer], s)
		t.reads[franzConsumer] = append(t.reads[franzConsumer], s)
		t.latests = append(t.latests, latest{epoch: 1, offset: s.offset + 1})
		t.store(r)
	}
	return t
}

// store appends a record to the final log and to three replicas, and returns its place.
func (t *trace) store(r record) sighting {
	s := sighting{record: r, offset: int64(len(t.log))}
	t.log = append(t.log, s)
	for id := range int32(3) {
		stored := make(batch, batchHeaderBytes)
		binary.BigEndian.PutUint64(stored, uint64(s.offset))
		t.replicas[id] = append(t.replicas[id], stored)
	}
	return s
}

func (t *trace) next(producer string) record {
	t.made[producer]++
	return record{producer, t.made[producer]}
}

func (t *trace) ack(r record, offset int64) {
	t.acks[r.producer] = append(t.acks[r.producer], sighting{record: r, offset: offset})
}

func (t *trace) read(r record, offset int64) {
	t.reads[franzConsumer] = append(t.reads[franzConsumer], sighting{record: r, offset: offset})
}

// storeSwapped stores a producer's next two records, the later one first.
func (t *trace) storeSwapped(producer string) (earlier, later sighting) {
	first, second := t.next(producer), t.next(producer)
	later = t.store(second)
	return t.store(first), later
}

func TestCheckerGivesEachBreachItsVerdict(t *testing.T) {
	for want, breaches := range map[verdict]map[string]func(*trace){
		lost: {
			"acknowledged beyond the end": func(t *trace) { t.ack(t.next(franzProducer), 4) },
			"overwritten":                 func(t *trace) { t.ack(t.next(franzProducer), 3) },
			"at another offset":           func(t *trace) { t.acks[franzProducer][1].offset = 0 },
			"acks=1 at another offset":    func(t *trace) { t.acks[hastyProducer][1].offset = 0 },
		},
		repeated: {
			"stored twice":        func(t *trace) { t.store(record{franzProducer, 1}) },
			"acks=1 stored twice": func(t *trace) { t.store(record{hastyProducer, 2}) },
			"read twice":          func(t *trace) { t.read(t.log[3].record, 3) },
		},
		reordered: {
			"idempotent": func(t *trace) { t.storeSwapped(franzProducer) },
			"answered acks=1": func(t *trace) {
				earlier, later := t.storeSwapped(hastyProducer)
				t.acks[hastyProducer] = append(t.acks[hastyProducer], earlier, later)
			},
		},
		invented: {
			"never made": func(t *trace) { t.store(record{franzProducer, 3}) },
			"garbled":    func(t *trace) { t.made[saramaProducer]++; t.store(parseRecord([]byte(saramaProducer + " 1x"))) },
		},
		vanished: {
			"acks=1 read and gone": func(t *trace) { t.read(t.next(hastyProducer), 4) },
			"read and replaced":    func(t *trace) { t.read(t.next(hastyProducer), 4); t.store(t.next(franzProducer)) },
		},
		skipped: {
			"the first":  func(t *trace) { t.reads[franzConsumer] = t.log[1:] },
			"the middle": func(t *trace) { t.reads[franzConsumer] = []sighting{t.log[0], t.log[2]} },
		},
		rewound: {
			"an older commit": func(t *trace) { t.resumptions = []resumption{{group: "a", floor: 3, offset: 2}} },
		},
		receded: {
			"within an epoch": func(t *trace) { t.latests = append(t.latests, latest{epoch: 1, offset: 3}) },
			"in a new epoch":  func(t *trace) { t.latests = append(t.latests, latest{epoch: 2, offset: 3}) },
			"by the end":      func(t *trace) { t.latests = append(t.latests, latest{epoch: 2, offset: 5}) },
		},
		diverged: {
			"one byte":  func(t *trace) { t.replicas[2][1][batchHeaderBytes-1] ^= 1 },
			"one short": func(t *trace) { t.replicas[0] = t.replicas[0][:3] },
			"one long":  func(t *trace) { t.replicas[1] = append(t.replicas[1], t.replicas[1][0]) },
			"all with a hole": func(t *trace) {
				for id, replica := range t.replicas {
					t.replicas[id] = slices.Delete(replica, 1, 2)
				}
			},
		},
	} {
		for name, breach := range breaches {
			trace := soundTrace()
			breach(trace)
			if found := check(trace); !slices.Equal(slices.Collect(maps.Keys(found)), []verdict{want}) {
				t.Errorf("%s: want only %q, got: %v", name, want, found)
			}
		}
	}
}

func TestCheckerAllowsWhatWasNeverPromised(t *testing.T) {
	for name, change := range map[string]func(*trace){
		"nothing":                        func(*trace) {},
		"an unread acks=1 record lost":   func(t *trace) { t.ack(t.next(hastyProducer), 3) },
		"an unanswered record stored":    func(t *trace) { t.store(t.next(franzProducer)) },
		"unanswered acks=1 stored late":  func(t *trace) { _, later := t.storeSwapped(hastyProducer); t.ack(later.record, later.offset) },
		"a deposed leader's last answer": func(t *trace) { t.latests = append(t.latests, latest{epoch: 0, offset: 1}) },
	} {
		trace := soundTrace()
		change(trace)
		if found := check(trace); len(found) > 0 {
			t.Errorf("%s: %v", name, found)
		}
	}
}

func TestProgressNeedsNewRecordsAcknowledgedAndRead(t *testing.T) {
	p := partition{"logs", 0}
	h := newHistory([]partition{p})
	old := h.next(p, pipelinedProducer)
	progress := h.progress([]string{pipelinedProducer}, []string{franzConsumer})
	h.noteAck(p, old, 0)
	h.noteRead(p, franzConsumer, []byte(old.String()), 0)
	if progress() == nil {
		t.Error("an old record counts as progress")
	}
	h.noteAck(p, h.next(p, pipelinedProducer), 1)
	if err := progress(); err != nil {
		t.Error(err)
	}
	if h.progress(nil, []string{franzConsumer})() == nil {
		t.Error("a consumer that is behind counts as progress")
	}
}
