package component

// FileReader is the Opener of a source type that reads files. With FileWriter, it lets a pipeline refuse
// a loop. Both are asked after Check, also when that found errors. Paths are absolute and clean.
type FileReader interface {
	// ReadsFile reports whether a file would be read if it appeared at the path.
	ReadsFile(path string) bool
}

// FileWriter is the Opener of a sink type that writes files.
type FileWriter interface {
	// SamplePaths returns some of the paths that its files can have.
	SamplePaths() []string
}
