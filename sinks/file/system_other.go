//go:build unix && !linux

package file

import "os"

func renameNoReplace(dir *os.File, from, to string) error { return renameByLink(dir, from, to) }
