package component

import (
	"context"
	"io"

	"github.com/millrace/millrace/pipelines/event"
)

// Resizer is the Opener of a channel type whose max_size a reload can change while the channel is open.
type Resizer interface {
	// Resize gives these settings' max_size to a channel that was opened with settings that are otherwise the
	// same. What it holds beyond that stays.
	Resize(Channel)
}

// Overfiller is a Channel that can take a little more than its limit, so that a reload need not wait for a sink.
type Overfiller interface {
	// Overfill is Put, but waits neither for max_size nor behind others who do. If it need not wait, it
	// succeeds even when ctx has ended.
	Overfill(ctx context.Context, b *event.Batch, safe func()) error
}

// Lender is a Source that can keep what it has claimed, such as a bound port, open for its successor.
type Lender interface {
	// Lend is called just before Run's context ends, if the next source of this type has the same claims. What
	// arrives from then on may be left to that one, which gets the result as Env.Loan. So does this one, if it is
	// opened again. The pipeline closes the loan when the reload is over; it stays open for those that took it.
	// A source that has begun to stop already may return nil.
	Lend() io.Closer
}
