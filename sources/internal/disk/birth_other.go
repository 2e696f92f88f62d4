//go:build !linux

package disk

import "os"

// BirthOf can't tell here, so the inode and the content alone identify a file. Windows and
// macOS keep a time of creation, but change it: at a rename, and for an earlier time of modification.
func BirthOf(*os.File) int64 { return 0 }

func birthAt(string) int64 { return 0 }
