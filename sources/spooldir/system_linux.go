package spooldir

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// hasWriter reports whether any process is known to have f open for writing. The kernel then
// refuses a read lease. It answers only the file's owner, and holders of CAP_LEASE.
func hasWriter(f *os.File) bool {
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		// Should this fail, closing f ends the lease.
		_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	}
	return errors.Is(err, unix.EAGAIN) && !leasesComeFromServer(f)
}

// leasesComeFromServer reports whether f is on a file system that may refuse a lease with no writer.
func leasesComeFromServer(f *os.File) bool {
	var disk unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &disk) != nil {
		return false
	}
	kind := uint32(disk.Type)
	return kind == unix.NFS_SUPER_MAGIC || kind == unix.CIFS_SUPER_MAGIC || kind == unix.SMB2_SUPER_MAGIC
}

// renameNoReplace fails with fs.ErrExist when the new name is taken.
func renameNoReplace(from, to string) error {
	switch err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE); {
	case err == nil:
		return nil
	case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOSYS):
		return renameIfFree(from, to)
	default:
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
}

// birthAt and birthOf return when a file was made, in Unix nanoseconds, or 0.
func birthAt(path string) int64 { return birth(unix.AT_FDCWD, path, 0) }
func birthOf(f *os.File) int64  { return birth(int(f.Fd()), "", unix.AT_EMPTY_PATH) }

func birth(fd int, path string, flags int) int64 {
	var st unix.Statx_t
	if unix.Statx(fd, path, flags, unix.STATX_BTIME, &st) != nil || st.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
}
