// Package live is what a running pipeline shows of itself: to the monitor, 'agent status' and 'agent tap'.
// The JSON names are those that users' scripts see.
package live

import (
	"context"
	"net"
	"time"

	"github.com/millrace/millrace/internal/optional"
)

// Pipeline is a running pipeline. It stays the same through reloads. Its methods are safe for concurrent use
// from when the data directory is locked until after the run, and never wait for a component.
type Pipeline interface {
	Snapshot() Snapshot
	// Files returns a source's files, or nil if there is no such source or it reads none.
	Files(source string) []optional.FileProgress
	// Tap gives a sample of the events that pass the blocks, which are named as Block.ID does; with none, those of
	// all sources. It drops what would exceed perSecond or finds the channel full, and closes the channel when ctx ends.
	Tap(ctx context.Context, blocks []string, perSecond int) (<-chan Event, error)
	// DialBroker is component.Env.DialBroker. It fails while Snapshot.Broker is empty.
	DialBroker(ctx context.Context, addr string) (net.Conn, error)
}

// Phase is how far a run has come.
type Phase string

// The phases, in their order. Reloading goes back to Running.
const (
	Starting  Phase = "starting"
	Running   Phase = "running"
	Reloading Phase = "reloading"
	Stopping  Phase = "stopping"
)

// Snapshot is the pipeline at one moment.
type Snapshot struct {
	Time    time.Time `json:"time"`
	Started time.Time `json:"started"`
	Phase   Phase     `json:"phase"`
	DataDir string    `json:"data_dir"`
	// Broker is the bundled broker's address, once it is open.
	Broker string `json:"broker,omitempty"`
	// OpenBroker is that broker's pipelines.Broker, for those who know its type.
	OpenBroker any `json:"-"`
	// Reloads counts those that were applied, and FailedReloads those that were refused.
	Reloads       int64 `json:"reloads"`
	FailedReloads int64 `json:"failed_reloads"`
	// LastReload is nil before the first.
	LastReload *Reload `json:"last_reload,omitempty"`
	// Blocks are the sources, channels and sinks in the files' order, then the dead-letter store and the broker.
	Blocks []Block `json:"blocks"`
}

// Reload is the outcome of reading the pipeline's files again.
type Reload struct {
	Time time.Time `json:"time"`
	// Error says why the old pipeline stayed in place.
	Error string `json:"error,omitempty"`
}

// State is a block's condition in one word.
type State string

// A block is in the first of these states that holds.
const (
	Failing State = "failing" // something is being retried; Troubles says what
	Full    State = "full"    // a channel or the dead-letter store
	Waiting State = "waiting" // a source, for room in a channel
	Standby State = "standby" // a sink, while one of higher priority is well
	Well    State = "ok"
)

// Block is one block of the pipeline. Its totals run from the agent's start, through reloads.
type Block struct {
	// Kind is "source", "channel", "sink", "dead_letter" or "broker". The last two have no Type or Name.
	Kind  string `json:"kind"`
	Type  string `json:"type,omitempty"`
	Name  string `json:"name,omitempty"`
	State State  `json:"state"`
	// Halted is a sink's word that it can deliver nothing just now. One that is Failing without it still delivers some.
	Halted bool `json:"halted,omitempty"`
	// Channels are those that a source feeds, or the one that a sink drains.
	Channels []string `json:"channels,omitempty"`
	// Flow is what a source has emitted, a channel or the dead-letter store has been given, or a sink has acknowledged.
	Flow Flow `json:"flow"`
	// LagBytes is the input that a source knows of and has not yet committed, or what a sink keeps on disk.
	LagBytes int64 `json:"lag_bytes,omitempty"`
	// Fill is a channel's or the dead-letter store's.
	Fill *Fill `json:"fill,omitempty"`
	// Counters are component.Status.Counters.
	Counters map[string]int64 `json:"counters,omitempty"`
	// Troubles last now. LastError stays after its trouble has ended.
	Troubles  []Trouble `json:"troubles,omitempty"`
	LastError *Trouble  `json:"last_error,omitempty"`
}

// ID names the block as the log does: "sink.out", or "broker".
func (b Block) ID() string {
	if b.Name == "" {
		return b.Kind
	}
	return b.Kind + "." + b.Name
}

// Flow counts events and the bytes of their bodies. Rates are over about the last ten seconds.
type Flow struct {
	Events          int64   `json:"events"`
	Bytes           int64   `json:"bytes"`
	EventsPerSecond float64 `json:"events_per_second"`
	BytesPerSecond  float64 `json:"bytes_per_second"`
}

// Fill is what a block holds, against its max_size.
type Fill struct {
	Bytes    int64 `json:"bytes"`
	MaxBytes int64 `json:"max_bytes"`
	// SecondsUntilFull is nil unless it has been filling.
	SecondsUntilFull *float64 `json:"seconds_until_full,omitempty"`
}

// Trouble is the failure of an activity that is retried.
type Trouble struct {
	Activity string    `json:"activity"`
	Error    string    `json:"error"`
	Since    time.Time `json:"since"`
	Last     time.Time `json:"last"`
}

// Event is a tapped copy: a source's as its channels get it, a channel's as it enters, a sink's as it is taken.
type Event struct {
	Block   string
	Time    time.Time
	Headers map[string]string
	// Body need not be UTF-8.
	Body []byte
	// Skipped counts the events that passed since the one before in the sample.
	Skipped int64
}
