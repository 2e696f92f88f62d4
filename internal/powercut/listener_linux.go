package powercut

import (
	"errors"
	"fmt"
	"io"
	"unsafe"

	"golang.org/x/sys/unix"
)

// listener is the descriptor on which one program's fsyncs arrive.
type listener int

// call is the kernel's struct seccomp_notif: a thread that waits in an fsync.
type call struct {
	id     uint64
	thread uint32
	_      [20]byte // flags, the call's number, architecture and address
	args   [6]uint64
}

// answer is the kernel's struct seccomp_notif_resp.
type answer struct {
	id    uint64
	_     [12]byte // the result and errno, both zero
	flags uint32
}

// file returns a link to what is being synced. It means that only while the call is waiting.
func (c call) file() string { return fmt.Sprintf("/proc/%d/fd/%d", c.thread, int32(c.args[0])) }

// receiveListener waits for a launcher. It returns io.EOF once the socket is shut down.
func receiveListener(socket int) (listener, error) {
	control := make([]byte, unix.CmsgSpace(4))
	n, controlBytes, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	switch {
	case errors.Is(err, unix.EINTR):
		return receiveListener(socket)
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.EOF
	}
	header, data, _, err := unix.ParseOneSocketControlMessage(control[:controlBytes])
	if err != nil {
		return 0, err
	}
	fds, err := unix.ParseUnixRights(&unix.SocketControlMessage{Header: header, Data: data})
	if err != nil {
		return 0, err
	}
	return listener(fds[0]), nil
}

// next waits for a call. It returns io.EOF once the program has gone.
func (l listener) next() (call, error) {
	for {
		var c call
		events := []unix.PollFd{{Fd: int32(l), Events: unix.POLLIN}}
		_, err := unix.Poll(events, -1)
		if err == nil && events[0].Revents&unix.POLLHUP != 0 {
			return c, io.EOF
		}
		if err == nil {
			err = l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c))
		}
		if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT) { // a signal reached us, or the caller
			return c, err
		}
	}
}

// waiting reports whether the call is still there, and has not been ended by a signal.
func (l listener) waiting(c call) bool {
	return l.ioctlFully(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)) == nil
}

// succeed ends the call with success, sparing the real disk.
func (l listener) succeed(c call) { l.send(answer{id: c.id}) }

// pass leaves the call to the kernel.
func (l listener) pass(c call) {
	l.send(answer{id: c.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
}

func (l listener) send(a answer) {
	_ = l.ioctlFully(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&a)) // fails only if nobody waits
}

func (l listener) ioctlFully(request uintptr, argument unsafe.Pointer) error {
	for {
		if err := l.ioctl(request, argument); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (l listener) ioctl(request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}
