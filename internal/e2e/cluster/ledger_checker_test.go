//go:build linux

package cluster

import "slices"

// check holds what the transactional clients did against what the final reader has got.
func (b *books) check() findings {
	f := findings{}
	b.checkReads(f)
	b.checkAttempts(f)
	b.checkInputs(f)
	b.checkRest(f)
	f.checkResumptions(b.resumptions)
	return f
}

// attemptOf returns false for a record that no attempt wrote.
func (b *books) attemptOf(m moved) (attempt, bool) {
	if m.attempt < 1 || m.attempt > len(b.attempts) {
		return attempt{}, false
	}
	a := b.attempts[m.attempt-1]
	return a, a.first <= m.inputOffset && m.inputOffset < a.end
}

func (b *books) checkReads(f findings) {
	for consumer, readings := range b.reads {
		for p, read := range readings {
			for _, m := range read.records {
				if a, ok := b.attemptOf(m); !ok {
					f.add(invented, "%s read a record that nobody made, at offset %d of %v", consumer, m.offset, p)
				} else if a.fate == neverCommitted {
					f.add(abortedRead, "%s read offset %d of %v, from attempt %d at fault %d", consumer, m.offset, p, m.attempt, a.fault)
				}
			}
			// What an attempt in doubt has shown to one consumer, it must show to all.
			final := b.reads[finalReader][p].records
			if final = final[:min(len(final), len(read.records))]; !slices.Equal(read.records, final) {
				f.add(vanished, "%s and %s have read different records from %v", consumer, finalReader, p)
			}
		}
	}
}

// eachFinal visits the records of committed attempts, and of those in doubt, that are there in the end.
func (b *books) eachFinal(visit func(moved, attempt)) {
	for _, read := range b.reads[finalReader] {
		for _, m := range read.records {
			if a, ok := b.attemptOf(m); ok && a.fate != neverCommitted {
				visit(m, a)
			}
		}
	}
}

// checkAttempts counts a mover's position as a part of each of its transactions.
func (b *books) checkAttempts(f findings) {
	seen := map[int]map[int64]bool{}
	b.eachFinal(func(m moved, _ attempt) {
		if seen[m.attempt] == nil {
			seen[m.attempt] = map[int64]bool{}
		}
		seen[m.attempt][m.inputOffset] = true
	})
	for i, a := range b.attempts {
		position, known := b.positions[a.input]
		switch count := int64(len(seen[i+1])); {
		case count == 0 && a.fate == commitAcknowledged:
			f.add(lost, "attempt %d was committed at fault %d, and none of its records is there", i+1, a.fault)
		case count > 0 && count < a.end-a.first:
			f.add(torn, "%d of the %d records of attempt %d are there, from fault %d", count, a.end-a.first, i+1, a.fault)
		case count > 0 && known && position < a.end:
			f.add(torn, "attempt %d moved %v up to %d at fault %d, and its group is at %d", i+1, a.input, a.end, a.fault, position)
		}
	}
}

func (b *books) checkInputs(f findings) {
	type place struct {
		partition
		offset int64
	}
	movedBy := map[place]int{}
	b.eachFinal(func(m moved, a attempt) {
		at := place{a.input, m.inputOffset}
		if other := movedBy[at]; other != 0 {
			f.add(repeated, "attempts %d and %d both moved offset %d of %v, one at fault %d", other, m.attempt, at.offset, a.input, a.fault)
		}
		movedBy[at] = m.attempt
	})
	for input, position := range b.positions {
		for offset := range position {
			if movedBy[place{input, offset}] == 0 {
				f.add(lost, "offset %d of %v was never moved, and its group is at %d", offset, input, position)
			}
		}
	}
}

func (b *books) checkRest(f findings) {
	for _, input := range moverInputs {
		if _, known := b.positions[input]; !known {
			f.add(stuck, "the offset of %s stays pending", moverName(input))
		}
	}
	for p, replicas := range b.replicas {
		var end int64
		for _, batches := range replicas {
			end = max(end, unbrokenEnd(batches))
		}
		if f.checkReplicas(replicas, end); b.stable[p] < end {
			f.add(stuck, "%v ends at %d, and is stable only up to %d", p, end, b.stable[p])
		}
	}
}
