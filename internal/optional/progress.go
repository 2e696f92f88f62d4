package optional

// FileLister is a Source that reads files, and can tell how far it has come in each.
type FileLister interface {
	// Files may be called at any time, from any goroutine, and does not wait for a full channel.
	Files() []FileProgress
}

// FileProgress is in bytes of the file as it lies on disk.
type FileProgress struct {
	Path string `json:"path"`
	// Written is the file's size when the source last looked.
	Written int64 `json:"written_bytes"`
	Read    int64 `json:"read_bytes"`
	// Acknowledged bytes are safe in every channel, so that the cursor has passed them.
	Acknowledged int64 `json:"acknowledged_bytes"`
	// Lost bytes were gone before they could be read.
	Lost int64 `json:"lost_bytes"`
	// State is empty, or "rotated", "deleted" or "moved" (out of reach, and held open), "gone" or "finished".
	// Several entries can have one Path.
	State string `json:"state,omitempty"`
}

// Gauged is a Channel that can tell how full it is.
type Gauged interface {
	// Fill may be called at any time, from any goroutine, and does not wait. Put waits before used would pass limit.
	Fill() (usedBytes, limitBytes int64)
}
