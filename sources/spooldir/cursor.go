package spooldir

import (
	"path/filepath"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sources/internal/cursor"
	"github.com/millrace/millrace/sources/internal/disk"
)

const cursorVersion = 2

// record is what the cursor keeps of one file.
// docs/formats/spooldir-cursor.md describes it.
type record struct {
	Path     cursor.Path   `json:"path"`
	Stream   string        `json:"stream"`
	ID       disk.Identity `json:"id"`
	FolderID disk.Identity `json:"folder_id"`
	Stamp    disk.Stamp    `json:"stamp"`

	Offset int64  `json:"offset"`
	Sum    uint32 `json:"crc32c"`
	cursor.TextState
	DiskBytes int64 `json:"disk_bytes"`

	// Extent and Cuts are the stream's, and tell of more than is committed.
	Extent extent  `json:"extent,omitzero"`
	Cuts   []int64 `json:"cuts,omitempty"`

	// FormerPath says that the file is finished and lingers, and what its path was.
	FormerPath cursor.Path `json:"former_path,omitempty"`
	// Delivered says that the file had settled, and that Offset is its end.
	Delivered bool `json:"delivered,omitempty"`
	// Drained says that the source has stopped, and had emitted nothing past Offset.
	Drained bool `json:"drained,omitempty"`
}

func (r record) Valid() bool {
	return filepath.IsLocal(string(r.Path)) && r.Stream != "" && r.Offset >= 0
}

func (r record) Place() (string, int64) { return r.Stream, r.Offset }

func newCursor(env component.Env) cursor.File[record] {
	return cursor.File[record]{Env: env, Type: "spooldir", Version: cursorVersion}
}
