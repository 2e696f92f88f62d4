// Package optional holds what the stock components can do beyond the contracts of package component. A pipeline
// finds each by a type assertion, and works without it. They are internal so that they can still change.
package optional

import (
	"context"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// Reviser is a Source that can take back what it put in the dead-letter store.
type Reviser interface {
	// Revise reads such events again with today's settings. It returns those that are now good,
	// in a new batch with no stream, and stores the others as dead letters once more. During a reload
	// it may also be called beside Close, or just after.
	Revise(ctx context.Context, letters *event.Batch) (*event.Batch, error)
}

// Judge is the Opener of a sink type that refuses some of what its expressions can give.
type Judge interface {
	// Refuses returns why event i would be a dead letter, as far as the settings tell, or nil.
	Refuses(b *event.Batch, i int) error
}

// Resizer is the Opener of a channel type whose max_size a reload can change while the channel is open.
type Resizer interface {
	// Resize gives these settings' max_size to a channel that was opened with settings that are otherwise the
	// same. What it holds beyond that stays.
	Resize(component.Channel)
}

// Overfiller is a Channel that can take a little more than its limit, so that a reload need not wait for a sink.
type Overfiller interface {
	// Overfill is Put, but waits neither for max_size nor behind others who do. If it need not wait, it
	// succeeds even when ctx has ended.
	Overfill(ctx context.Context, b *event.Batch, safe func()) error
}

// PathHolder is a map with paths among its values. resolve starts a relative one at the pipeline
// file's folder.
type PathHolder interface {
	ResolvePaths(resolve func(string) (string, error)) error
}
