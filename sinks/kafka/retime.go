package kafka

import "slices"

// A topic takes the times within a window, and a refusal does not say which records lie outside it. So a chunk is
// halved until a refused record is alone. That one speaks for all in line whose times are as far out, or further.
//
// It says nothing of nearer times, which is what follows in an old backlog. So the next record to be refused, whose
// own time is lost anyway, tries theirs in growing strides. Each refusal then settles twice as many.

// refusedTimes are the times, in milliseconds, that are known to be outside a topic's window. A zero bound is none.
type refusedTimes struct{ before, after int64 }

// timesBeyond returns a time and all that are further from the present, on its side.
func timesBeyond(millis, now int64) refusedTimes {
	if millis > now {
		return refusedTimes{after: millis - 1}
	}
	return refusedTimes{before: millis + 1}
}

func (r refusedTimes) none() bool { return r == refusedTimes{} }

func (r refusedTimes) has(millis int64) bool {
	return millis < r.before || r.after != 0 && millis > r.after
}

func (r *refusedTimes) add(other refusedTimes) {
	r.before = max(r.before, other.before)
	if r.after == 0 || other.after != 0 && other.after < r.after {
		r.after = other.after
	}
}

// timing says which of a chunk's records go without their own time. It does not change while the chunk is in flight.
type timing struct {
	restamped bool         // all go with the time of sending
	refused   refusedTimes // records with these go with the time of sending
	trials    []int64      // a lone record goes with the first of these
	// lesson is what a lone record was refused with. It holds only once that is stored, since our clock may be the wrong one.
	lesson refusedTimes
}

// sentTime returns the time that a record goes with.
func (t *timing) sentTime(own, now int64) int64 {
	switch {
	case len(t.trials) > 0:
		return t.trials[0]
	case t.restamped || t.refused.has(own):
		return now
	}
	return own
}

// retimed counts the records that go without their own time.
func (c *chunk) retimed() (records int) {
	switch {
	case c.restamped || len(c.trials) > 0:
		return c.records
	case c.refused.none():
		return 0
	}
	for p, i := range c.all() {
		if c.refused.has(p.millis(i)) {
			records++
		}
	}
	return records
}

// retime gives a chunk that was refused for its times, and can't be halved, the next time to try.
// The present is that of the try: a time that was too far ahead may have passed since.
func (p *partition) retime(c *chunk) {
	own, now := c.runs[0].parcel.millis(c.runs[0].from), c.sentAt.UnixMilli()
	switch {
	case len(c.trials) > 0:
		c.lesson, c.trials = timesBeyond(c.trials[0], now), c.trials[1:]
	case c.records == 1 && !c.refused.has(own):
		if c.lesson = timesBeyond(own, now); !c.refused.none() {
			c.trials = p.timesBetween(own, now)
		}
	}
	c.restamped = len(c.trials) == 0
}

// timesBetween returns the 1st, 2nd, 4th, … and last of the times in line, going from a refused one to the present.
func (p *partition) timesBetween(refused, now int64) (picked []int64) {
	var all []int64
	for _, c := range p.queue {
		if c.state != waiting {
			continue
		}
		for parcel, i := range c.all() {
			if millis := parcel.millis(i); min(refused, now) < millis && millis < max(refused, now) {
				all = append(all, millis)
			}
		}
	}
	slices.Sort(all)
	if all = slices.Compact(all); refused > now {
		slices.Reverse(all)
	}
	for nth := 1; nth < 2*len(all); nth *= 2 {
		picked = append(picked, all[min(nth, len(all))-1])
	}
	return picked
}

// learn applies a lesson to the chunks in line. Later records start afresh, since the window moves.
func (p *partition) learn(lesson refusedTimes) {
	if lesson.none() {
		return
	}
	for _, c := range p.queue {
		if c.state == waiting {
			c.refused.add(lesson)
			c.closed = true
		}
	}
}
