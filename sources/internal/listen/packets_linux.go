package listen

import (
	"net/netip"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mmsghdr is the kernel's record of that name.
type mmsghdr struct {
	unix.Msghdr
	length uint32
}

// slot is the room for one datagram.
type slot struct {
	buffer  []byte
	vector  unix.Iovec
	address unix.RawSockaddrAny
}

// packetReader receives many datagrams with one recvmmsg. Unlike x/net's ReadBatch, it allocates
// nothing for each.
type packetReader struct {
	conn     packetConn
	slots    []slot
	records  []mmsghdr
	received []datagram
}

func newPacketReader(conn packetConn, slots, slotBytes int) *packetReader {
	r := &packetReader{conn: conn, slots: make([]slot, slots), records: make([]mmsghdr, slots)}
	for i := range r.slots {
		s, record := &r.slots[i], &r.records[i]
		s.buffer = make([]byte, slotBytes)
		s.vector.Base = &s.buffer[0]
		s.vector.SetLen(slotBytes)
		record.Name, record.Iov = (*byte)(unsafe.Pointer(&s.address)), &s.vector
		record.SetIovlen(1)
	}
	return r
}

// read returns the datagrams at hand. Only if it is to wait for one does it heed the deadline.
func (r *packetReader) read(wait bool) ([]datagram, error) {
	raw, err := r.conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var errno syscall.Errno
	r.received = r.received[:0]
	if wait {
		err = raw.Read(func(fd uintptr) bool { errno = r.receive(fd); return errno != unix.EAGAIN })
	} else {
		err = raw.Control(func(fd uintptr) { errno = r.receive(fd) })
	}
	if errno != 0 && errno != unix.EAGAIN {
		err = os.NewSyscallError("recvmmsg", errno)
	}
	return r.received, err
}

func (r *packetReader) receive(fd uintptr) syscall.Errno {
	for i := range r.records {
		r.records[i].Namelen = unix.SizeofSockaddrAny
	}
	n, errno := uintptr(0), unix.EINTR
	for errno == unix.EINTR {
		n, _, errno = unix.Syscall6(unix.SYS_RECVMMSG, fd, uintptr(unsafe.Pointer(&r.records[0])), uintptr(len(r.records)),
			unix.MSG_DONTWAIT|unix.MSG_TRUNC, 0, 0)
	}
	if errno != 0 {
		return errno
	}
	for i := range int(n) {
		s, length := &r.slots[i], int(r.records[i].length)
		kept := min(length, len(s.buffer))
		r.received = append(r.received, datagram{data: s.buffer[:kept], peer: s.peer(), cutBytes: length - kept})
	}
	return 0
}

func (s *slot) peer() netip.Addr {
	switch s.address.Addr.Family {
	case unix.AF_INET:
		return netip.AddrFrom4((*unix.RawSockaddrInet4)(unsafe.Pointer(&s.address)).Addr)
	case unix.AF_INET6:
		return netip.AddrFrom16((*unix.RawSockaddrInet6)(unsafe.Pointer(&s.address)).Addr)
	}
	return netip.Addr{}
}
