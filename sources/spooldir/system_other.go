//go:build !linux

package spooldir

import "os"

// probeWriters can't tell here.
func probeWriters(*os.File) writers { return writersUnknown }

// renameNoReplace fails with fs.ErrExist when the new name is taken.
func renameNoReplace(from, to string) error { return renameIfFree(from, to) }
