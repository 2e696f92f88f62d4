package disks

import (
	"path/filepath"

	"github.com/gofrs/flock"
)

// folderLock is on a file, since Windows locks no folder.
func folderLock(dir string) *flock.Flock { return flock.New(filepath.Join(dir, "disk.lock")) }
