//go:build unix

package disks

import (
	"os"

	"github.com/gofrs/flock"
)

func folderLock(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }
