package component

import (
	"context"
	"os"

	"github.com/millrace/millrace/pipelines/event"
)

// Previewer is the Opener of a source type that can show what it would make of a file.
type Previewer interface {
	// Preview emits the sample's events as the source would, and returns at its end. It binds no
	// port and writes nothing; env has no StateDir. It does not close the file.
	Preview(ctx context.Context, env Env, sample Sample, out Emitter) error
}

// Sample is the input of a preview.
type Sample struct {
	File *os.File
	// Path is the absolute path that events are to name as their file.
	Path string
}

// Judge is the Opener of a sink type that refuses some of what its expressions can give.
type Judge interface {
	// Refuses returns why event i would be a dead letter, as far as the settings tell, or nil.
	Refuses(b *event.Batch, i int) error
}
