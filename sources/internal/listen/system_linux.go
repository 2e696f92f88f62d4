package listen

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// control calls do with the socket's descriptor, whatever its deadline.
func control(conn syscall.Conn, do func(fd int) error) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	if controlErr := raw.Control(func(fd uintptr) { err = do(int(fd)) }); controlErr != nil {
		return controlErr
	}
	return err
}

// readNow reads without waiting.
func readNow(conn *net.TCPConn, p []byte) (n int, err error) {
	err = control(conn, func(fd int) (err error) {
		n, err = unix.Read(fd, p)
		return err
	})
	switch {
	case errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR):
		return 0, errNothingAtHand
	case err != nil:
		return 0, os.NewSyscallError("read", err)
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

// unreadBytes returns how much the kernel has received that was not read.
func unreadBytes(conn *net.TCPConn) (bytes int, known bool) {
	err := control(conn, func(fd int) (err error) {
		bytes, err = unix.IoctlGetInt(fd, unix.SIOCINQ)
		return err
	})
	return bytes, err == nil
}

// growReceiveBuffer passes net.core.rmem_max where the process may.
func growReceiveBuffer(conn *net.UDPConn, bytes int) (granted int) {
	_ = control(conn, func(fd int) (err error) { // a failure shows as nothing granted
		if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, bytes) != nil {
			_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, bytes)
		}
		granted, err = unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
		return err
	})
	return granted / 2 // the kernel doubles it, for its own records
}

// kernelDrops returns how many datagrams the socket has dropped since it was made.
func kernelDrops(conn packetConn) (uint32, error) {
	var info [unix.SK_MEMINFO_VARS]uint32
	err := control(conn, func(fd int) error {
		size := uint32(unsafe.Sizeof(info))
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_MEMINFO,
			uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
		if errno != 0 {
			return os.NewSyscallError("getsockopt SO_MEMINFO", errno)
		}
		return nil
	})
	return info[unix.SK_MEMINFO_DROPS], err
}

// seal keeps further datagrams out, and leaves the queued ones to be read. A Unix socket's senders
// get an error; for UDP, the kernel counts them as drops.
func seal(conn packetConn) bool {
	if local, ok := conn.(*net.UnixConn); ok {
		return local.CloseRead() == nil
	}
	takeNothing := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	return control(conn, func(fd int) error {
		return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &takeNothing)
	}) == nil
}
