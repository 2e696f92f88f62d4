package event

import "slices"

// KeyHeader holds the key of the Kafka record that an event was made from. It is the event's own, and is
// not marked Forward: a header of this name that is so marked is only a header.
const KeyHeader = "key"

func isKey(h Header) bool { return h.Name == KeyHeader && !h.Forward }

// Key returns event i's key, and whether it has one.
func (b *Batch) Key(i int) (string, bool) {
	own := b.ownHeaders(i)
	if at := slices.IndexFunc(own, isKey); at >= 0 {
		return own[at].Value, true
	}
	return "", false
}

// HasKeys reports whether any event has a key, so that a sink can pass over a whole batch.
func (b *Batch) HasKeys() bool { return slices.ContainsFunc(b.own, isKey) }
