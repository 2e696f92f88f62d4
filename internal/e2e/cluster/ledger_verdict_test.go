//go:build linux

package cluster

import (
	"maps"
	"slices"
	"testing"
)

var moverInput, moverOutput = moverInputs[0], moverOutputs[0]

// soundBooks have offsets 0 and 1 moved at the second attempt, and 2 and 3 by one that stayed in doubt.
func soundBooks() *books {
	b := &newLedger().books
	b.try(0, 2, neverCommitted)
	b.show(b.try(0, 2, commitAcknowledged), 0, 1)
	b.show(b.try(2, 4, commitAsked), 2, 3)
	b.reads[franzConsumer][moverOutput] = reading{records: slices.Clone(b.reads[finalReader][moverOutput].records[:2])}
	b.positions = map[partition]int64{moverInput: 4, moverInputs[1]: 0}
	b.replicas[moverOutput], b.stable[moverOutput] = soundTrace().replicas, 4
	return b
}

func (b *books) try(first, end int64, f fate) int {
	b.attempts = append(b.attempts, attempt{input: moverInput, first: first, end: end, fate: f})
	return len(b.attempts)
}

// show gives an attempt's records to the final reader.
func (b *books) show(number int, inputOffsets ...int64) {
	read := b.reads[finalReader][moverOutput]
	for _, offset := range inputOffsets {
		read.records = append(read.records, moved{number, offset, int64(len(read.records))})
	}
	b.reads[finalReader][moverOutput] = read
}

func TestLedgerGivesEachBreachItsVerdict(t *testing.T) {
	const none verdict = ""
	for want, breaches := range map[verdict]map[string]func(*books){
		none: {
			"nothing":                        func(*books) {},
			"an attempt in doubt is aborted": func(b *books) { b.try(4, 6, commitAsked) },
		},
		abortedRead: {
			"an aborted attempt": func(b *books) { b.show(1, 0) },
			"a quitter":          func(b *books) { b.attempts = append(b.attempts, attempt{end: 1}); b.show(4, 0) },
		},
		torn: {
			"half of the records":        func(b *books) { b.show(b.try(4, 6, commitAsked), 4) },
			"the records without offset": func(b *books) { b.positions[moverInput] = 2 },
		},
		repeated: {
			"by two attempts": func(b *books) { b.show(b.try(2, 4, commitAcknowledged), 2, 3) },
			"within one":      func(b *books) { b.show(3, 3) },
		},
		lost: {
			"an acknowledged commit":     func(b *books) { b.try(4, 6, commitAcknowledged) },
			"the offset without records": func(b *books) { b.try(4, 6, commitAsked); b.positions[moverInput] = 6 },
		},
		stuck: {
			"in a partition": func(b *books) { b.stable[moverOutput] = 3 },
			"in a group":     func(b *books) { delete(b.positions, moverInput) },
		},
		vanished: {
			"read, and then aborted": func(b *books) {
				b.reads[franzConsumer][moverOutputs[1]] = reading{records: []moved{{b.try(4, 6, commitAsked), 4, 0}}}
			},
			"passed over": func(b *books) { b.reads[franzConsumer][moverOutput] = reading{records: []moved{{2, 1, 1}}} },
		},
		invented: {"beyond its attempt": func(b *books) { b.show(3, 4) }, "garbled": func(b *books) { b.show(0, 0) }},
		rewound:  {"an old offset as stable": func(b *books) { b.resumptions = []resumption{{floor: 2, offset: 0}} }},
		diverged: {"one byte": func(b *books) { b.replicas[moverOutput][2][1][batchHeaderBytes-1] ^= 1 }},
	} {
		for name, breach := range breaches {
			b := soundBooks()
			breach(b)
			found := b.check()
			if got := slices.Collect(maps.Keys(found)); !slices.Equal(got, []verdict{want}) && (want != none || len(got) > 0) {
				t.Errorf("%s: want only %q, got: %v", name, want, found)
			}
		}
	}
}
