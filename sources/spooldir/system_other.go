//go:build !linux

package spooldir

import "os"

// hasWriter can't tell here, so settle alone decides when a file is complete.
func hasWriter(*os.File) bool { return false }

// renameNoReplace fails with fs.ErrExist when the new name is taken.
func renameNoReplace(from, to string) error { return renameIfFree(from, to) }
