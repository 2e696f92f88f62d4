//go:build !linux

package spooldir

import "os"

// hasWriter can't tell here, so settle alone decides when a file is complete.
func hasWriter(*os.File) bool { return false }

// renameNoReplace fails with fs.ErrExist when the new name is taken.
func renameNoReplace(from, to string) error { return renameIfFree(from, to) }

// birthAt and birthOf can't tell here, so the inode and the content alone identify a file.
func birthAt(string) int64   { return 0 }
func birthOf(*os.File) int64 { return 0 }
