//go:build !linux

package disk

import "os"

// BirthOf can't tell here, so the inode and the content alone identify a file.
func BirthOf(*os.File) int64 { return 0 }

func birthAt(string) int64 { return 0 }
