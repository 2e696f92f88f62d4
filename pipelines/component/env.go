package component

import (
	"context"
	"io"
	"log/slog"
	"net"

	"github.com/millrace/millrace/pipelines/event"
)

// Env is what a component gets from the pipeline that opens it. An Interceptor gets only its source's
// Name, Log and Status, and DeadLetters.
type Env struct {
	// Name is the block's name.
	Name string
	// StateDir is the component's own folder in the data directory. It may not exist yet.
	StateDir string
	// Once asks a source to ship what its input holds now, and then to return.
	Once bool
	// Broker is the bundled broker's address, or empty when the pipeline has none.
	Broker string
	// DialBroker, set with Broker, connects to it or to another member of its cluster. The connection needs neither TLS nor a login.
	DialBroker func(ctx context.Context, addr string) (net.Conn, error)
	// ReservedBytes is the free space, on the data directory's disk, below which that broker stops storing.
	ReservedBytes int64
	// Stdout is where results go.
	Stdout io.Writer
	// ExactlyOnce tells a channel, and each of its sources, that its sink asks for exactly once.
	ExactlyOnce bool
	// Saved is how such a source tells its channels what its cursor now holds, durably.
	Saved func(Resumption)
	// Journal is the channel of a sink that asks for exactly once, and otherwise nil.
	Journal Journal
	// Loan is what a source's predecessor has lent it, or nil: see Lender.
	Loan io.Closer

	Log         *slog.Logger
	Status      *Status
	DeadLetters DeadLetters
}

// DeadLetters keeps events that can never be delivered as they are.
type DeadLetters interface {
	// Put returns once the events are on disk. It waits while the store is full or failing; an
	// error means that ctx ended first. The caller keeps its hold on b.
	Put(ctx context.Context, b *event.Batch, reason string) error
	// PutKeyed is Put for a letter with a name, such as its position in a channel. It takes the
	// place of the block's held letter of that name, so work that is done again stores nothing twice.
	PutKeyed(ctx context.Context, key string, b *event.Batch, reason string) error
}
