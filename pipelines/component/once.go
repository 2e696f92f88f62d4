package component

// ExactSink is the Opener of a sink type that can deliver each event exactly once.
type ExactSink interface {
	// ExactlyOnce reports whether the settings ask for that. If so, the sink is the only one of its
	// channel, and its Env has that channel's Journal. It is asked after Check, also when that found errors.
	ExactlyOnce() bool
}

// Position names one entry of a Journal, which is one batch. The zero Position lies before the first.
type Position struct {
	// Index rises from 1 with each entry. Damage on disk leaves gaps.
	Index uint64
	// CRC is of the entry's content. It tells apart two copies of a channel that have grown differently.
	CRC uint32
}

// Journal is a Channel as an ExactSink sees it. Take gives only entries that are fsynced, in the order of
// their positions, and an entry is the same after a crash.
//
// The sink commits the position of its last delivery together with the events, and only then acknowledges
// them, which saves the position locally.
type Journal interface {
	// ID is random text of letters and digits, made with the channel's log and kept as long as that is. A
	// position that was committed under another ID says nothing about this channel.
	ID() string
	// PositionOf returns the position of a delivery that the sink holds.
	PositionOf(Delivery) Position
	// Unload frees the memory of a delivery whose events have been sent, so that a transaction can span more
	// than fits there. From then on its Batch is empty and it has no position, but it still ends with Ack or
	// Return. A sink that returns one returns all later ones too, before it next calls Take.
	Unload(Delivery)
	// SkipTo acknowledges every entry up to and including the one that the destination has committed, so
	// that Take goes on after the later of that and the local position. The sink calls it whenever it has
	// learnt that position anew, while it holds no delivery and is not in Take.
	//
	// An error means that the channel has another entry there, or none yet, and must stop the sink.
	SkipTo(committed Position) error
}

// ExactChannel is the Opener of a channel type that can serve an ExactSink. Opened with Env.ExactlyOnce,
// its Channel is a Ledger.
type ExactChannel interface {
	// DropsRepeats only marks the type, and is never called.
	DropsRepeats()
}

// Ledger is a Journal that takes each event once. It remembers the ranges of the events that it has made
// safe, also through a crash, and drops an event that lies within those of its stream.
type Ledger interface {
	Journal
	// Forget lets go of the ranges that no source will emit again. It is harmless after Close.
	Forget(Resumption)
}

// Resumption tells from where a stream would be read after a crash. A stream that it does not know
// would not be read again. It is not kept beyond the next one, and what it answers does not change.
type Resumption func(stream string) (from int64, known bool)

// ExactSource is the Opener of a source type that can feed an ExactSink. Opened with Env.ExactlyOnce, it
// keeps to this:
//
//   - A range of a stream never stands for two contents, and the ranges of two events never overlap.
//   - After a crash it emits the same events again, under the same streams and with the same ranges.
//   - It calls Env.Saved soon after Run begins, before it first emits a stream, and as its cursor moves.
type ExactSource interface {
	// RepeatsExactly only marks the type, and is never called.
	RepeatsExactly()
}
