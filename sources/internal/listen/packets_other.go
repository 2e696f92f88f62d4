//go:build !linux

package listen

import (
	"errors"
	"net"
	"os"
	"time"
)

// packetReader receives one datagram at a time.
type packetReader struct {
	conn     packetConn
	buffer   []byte
	received [1]datagram
}

func newPacketReader(conn packetConn, _, slotBytes int) *packetReader {
	return &packetReader{conn: conn, buffer: make([]byte, slotBytes)}
}

// read returns a datagram, if one comes soon. Its own deadline may undo the stop's, so it never
// waits for long.
func (r *packetReader) read(wait bool) ([]datagram, error) {
	patience := glanceTime
	if wait {
		patience = quietTime
	}
	if err := r.conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	n, addr, err := r.conn.ReadFrom(r.buffer)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r.received[0] = datagram{data: r.buffer[:n]}
	if remote, ok := addr.(*net.UDPAddr); ok {
		r.received[0].peer = remote.AddrPort().Addr()
	}
	return r.received[:], nil
}
