package component

import (
	"context"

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
