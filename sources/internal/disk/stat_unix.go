//go:build unix

package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

func statAt(path string) (info Info, regular bool, err error) {
	var st unix.Stat_t
	return describe(&st, unix.Stat(path, &st))
}

func statOf(f *os.File) (info Info, regular bool, err error) {
	var st unix.Stat_t
	return describe(&st, unix.Fstat(int(f.Fd()), &st))
}

func describe(st *unix.Stat_t, err error) (Info, bool, error) {
	stamp := Stamp{Inode: st.Ino, Size: st.Size, Modified: st.Mtim.Nano(), Changed: st.Ctim.Nano()}
	info := Info{stamp, uint64(st.Dev), st.Nlink == 0} //nolint:unconvert // Dev's type differs among systems
	return info, st.Mode&unix.S_IFMT == unix.S_IFREG, err
}

// LeadingHole returns how many bytes at the start of f are known to be zero without reading them.
func LeadingHole(f *os.File) int64 {
	end, _ := f.Seek(0, unix.SEEK_DATA) // zero if it fails
	return end
}
