package kafka

import (
	"errors"
	"fmt"
	"slices"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/pipelines/event"
)

// maxLettersPerParcel bounds the fsyncs that one batch can cost. Further causes share the last letter.
const maxLettersPerParcel = 16

// rejects are the events of a parcel that can't be sent, as letters that are yet to be stored.
type rejects struct {
	marked  []bool // nil while there is none
	letters []letter
}

// letter is events that are rejected for the same cause.
type letter struct {
	cause   string
	reason  string // of the first
	unlike  bool   // others have other reasons
	indexes []int
}

// reject makes an event a dead letter, unless it is one already.
func (p *parcel) reject(i int, cause, reason string) {
	r := &p.rejects
	if r.marked == nil {
		r.marked = make([]bool, p.events.Len())
	}
	if r.marked[i] {
		return
	}
	r.marked[i] = true
	at := slices.IndexFunc(r.letters, func(l letter) bool { return l.cause == cause })
	if at < 0 {
		if len(r.letters) < maxLettersPerParcel {
			r.letters = append(r.letters, letter{cause: cause, reason: reason})
		}
		at = len(r.letters) - 1
	}
	l := &r.letters[at]
	l.indexes, l.unlike = append(l.indexes, i), l.unlike || l.reason != reason
}

func (p *parcel) rejectRun(from, to int, cause, reason string) {
	for i := from; i < to; i++ {
		p.reject(i, cause, reason)
	}
}

// next returns the first rejected event from one index up to another, or the latter.
func (r *rejects) next(from, to int) int {
	if r.marked != nil {
		if at := slices.Index(r.marked[from:to], true); at >= 0 {
			return from + at
		}
	}
	return to
}

// buryRecord rejects a chunk's one record, which the broker will never take.
func (p *producer) buryRecord(c *chunk, cause error) {
	only := c.runs[0]
	if errors.Is(cause, sarama.ErrMessageSizeTooLarge) {
		cause = errors.New("too large for its max.message.bytes")
	}
	reason := fmt.Sprintf("topic %s refused a record of %d bytes: %v", c.partition.topic.name, len(only.parcel.values.Body(only.from)), cause)
	only.parcel.reject(only.from, reason, reason)
	p.bury(only.parcel)
}

// bury moves a parcel's rejects to the dead-letter store. That may have to wait for room, so it
// happens aside; the parcel is not acknowledged until then, and no new one is taken, since a
// restart would repeat all that went after it.
func (p *producer) bury(parcel *parcel) {
	for _, l := range parcel.rejects.letters {
		if slices.Sort(l.indexes); l.unlike {
			l.reason += "; and other events for like reasons"
		}
		events, key := parcel.events.Select(l.indexes...), p.letterKey(parcel, l.indexes[0])
		p.burials++
		p.errand(func() func() error {
			defer events.Release()
			err := p.putLetter(key, events, l.reason)
			return func() error {
				p.burials--
				if err == nil {
					p.settle(parcel, len(l.indexes))
				}
				return err
			}
		})
	}
	parcel.rejects.letters = nil
}

// letterKey names a letter by where its first event lies, so that a transaction which is done again stores it once.
func (p *producer) letterKey(parcel *parcel, first int) string {
	switch {
	case p.txn == nil:
		return ""
	case parcel.delivery == nil:
		return fmt.Sprint(parcel.file.Name(), " ", first)
	}
	return fmt.Sprint(p.env.Journal.ID(), " ", p.env.Journal.PositionOf(parcel.delivery), " ", first)
}

func (p *producer) putLetter(key string, events *event.Batch, reason string) error {
	if key == "" {
		return p.env.DeadLetters.Put(p.ctx, events, reason)
	}
	return p.env.DeadLetters.PutKeyed(p.ctx, key, events, reason)
}
