package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// BirthOf returns when a file was made, in Unix nanoseconds, or 0.
func BirthOf(f *os.File) int64 { return birth(int(f.Fd()), "", unix.AT_EMPTY_PATH) }

func birthAt(path string) int64 { return birth(unix.AT_FDCWD, path, 0) }

func birth(fd int, path string, flags int) int64 {
	var st unix.Statx_t
	if unix.Statx(fd, path, flags, unix.STATX_BTIME, &st) != nil || st.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
}
