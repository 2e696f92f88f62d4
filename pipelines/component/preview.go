package component

import (
	"context"
	"os"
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
