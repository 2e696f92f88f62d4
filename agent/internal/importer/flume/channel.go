package flume

import (
	"slices"

	"github.com/millrace/millrace/agent/internal/importer/draft"
)

const (
	// eventBytes is a generous event, for a capacity that Flume counts in events.
	eventBytes         = 1 << 10
	fileChannelEvents  = 1_000_000
	minChannelBytes    = 64 << 10
	maxChannelCapacity = 1<<31 - 1

	becauseBatches = "batches are sized in bytes, and leave as soon as no more is at hand"
	drainFirst     = "Flume's files are neither read nor written: drain this channel before stopping Flume"
)

// channel is where Flume's sources put and its sinks take. The two differ for a topic.
type channel struct {
	in, out *buffer
	// connect is called once the sources are known.
	connect func()
}

// buffer is a channel block, and what its sources and sinks know of each other.
type buffer struct {
	ref     draft.Expr
	feeders []*source
}

// mayHave reports whether an event can arrive with a header, as Flume would see it.
func (b *buffer) mayHave(header string) bool {
	return slices.ContainsFunc(b.feeders, func(s *source) bool { return s.mayHave(header) })
}

// read tells the sources that a sink reads a header.
func (b *buffer) read(header string) {
	for _, s := range b.feeders {
		s.read(header)
	}
}

// lookup returns a header's value or else a default, which is all that is left where no event can have the header.
func (b *buffer) lookup(header string, standard draft.Expr) draft.Expr {
	if !b.mayHave(header) {
		return standard
	}
	b.read(header)
	return lookup(header, standard)
}

func (a *agent) newBuffer(block *draft.Block, kind, name string) *buffer {
	name = a.blockName("channel", name)
	block.Head("channel", kind, name)
	return &buffer{ref: draft.Expr("channel." + name)}
}

func (a *agent) addChannel(p part) *channel {
	kind := "wal"
	switch p.Take("type"); alias(p.kind, "") {
	case "kafka":
		return a.kafkaChannel(p)
	case "memory":
		kind = "memory"
		memoryChannel(p)
	case "file":
		fileChannel(p, p.Take("capacity"), fileChannelEvents)
	case "spillablememory":
		p.kind.Notef("all events go through the disk")
		p.Omit("memoryCapacity overflowTimeout overflowDeactivationThreshold byteCapacity* avgEventSize capacity", "a wal channel has no tier in memory")
		fileChannel(p, p.Take("overflowCapacity"), 100*fileChannelEvents)
	default:
		refuse(p.Scope, p.kind, "channel")
		p.Remarkf(draft.Note, "A wal channel stands in for it.")
	}
	p.Omit("transactionCapacity", becauseBatches)
	p.Omit("keep-alive", "a source waits for room, and loses nothing meanwhile")
	b := a.newBuffer(p.Block, kind, p.name)
	return &channel{in: b, out: b, connect: func() {}}
}

func memoryChannel(p part) {
	p.Omit("capacity", "a channel is bounded in bytes, by max_size")
	limit := p.Take("byteCapacity")
	if bytes := limit.Int(0, -1<<63, 1<<63-1); bytes > 0 && bytes < 1<<40 {
		p.Block.Set("max_size", draft.Size(max(bytes, minChannelBytes)), limit)
	} else if limit.IsSet() {
		limit.Notef("a channel always has a bound; raise max_size for more than 16 MiB")
	}
	p.Omit("byteCapacityBufferPercentage", "max_size counts headers too")
}

func fileChannel(p part, capacity draft.Value, standard int64) {
	if events := capacity.Int(standard, 0, maxChannelCapacity); events > fileChannelEvents {
		p.Block.Set("max_size", draft.Size(events*eventBytes), capacity)
		capacity.Notef("max_size allows 1 KiB for each of %d events", events)
	} else if capacity.IsSet() {
		capacity.Notef("a channel is bounded in bytes, by max_size, which is 1 GiB")
	}
	if free := p.Take("minimumRequiredSpace"); free.IsSet() {
		p.Block.Set("min_free_space", draft.Size(max(free.Int(0, 0, 1<<60), 1<<20)), free)
	}
	if dirs := p.Take("dataDirs"); dirs.IsSet() {
		dirs.Warnf("%s. The log is in the data directory; set dir for another disk", drainFirst)
	} else {
		p.kind.Warnf("%s", drainFirst)
	}
	p.Omit(`checkpointDir backupCheckpointDir useDualCheckpoints compressBackupCheckpoint checkpointInterval checkpointOnClose
		maxFileSize use-log-replay-v1 use-fast-replay write-timeout checkpoint-timeout`, "the channel lays out and recovers its files by itself")
	p.Omit("fsyncPerTransaction fsyncInterval", "every batch is fsynced")
	for _, v := range p.Matching("encryption.*") {
		v.Hidden().Problemf("a wal channel is not encrypted; put it on an encrypted disk")
	}
}
