package spooldir

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// probeWriters asks for a read lease, which the kernel refuses while any process has f open for
// writing. It answers only the file's owner and holders of CAP_LEASE, and only of this machine.
func probeWriters(f *os.File) writers {
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		// Should this fail, closing f ends the lease.
		_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	}
	switch shared, leasedByServer := sharing(f); {
	case errors.Is(err, unix.EAGAIN) && !leasedByServer:
		return someWriters
	case err == nil && !shared:
		return noWriters
	}
	return writersUnknown
}

// sharing reports whether other machines may write to f's file system, and whether that may refuse
// a lease with no writer.
func sharing(f *os.File) (shared, leasedByServer bool) {
	var system unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &system) != nil {
		return true, false
	}
	switch uint32(system.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return true, true
	case unix.FUSE_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.V9FS_MAGIC, unix.AFS_FS_MAGIC, unix.OCFS2_SUPER_MAGIC:
		return true, false
	}
	return false, false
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
