//go:build !linux

package listen

import (
	"errors"
	"net"
	"os"
	"time"
)

// glanceTime stands in for a read that doesn't wait.
const glanceTime = time.Millisecond

func readNow(conn *net.TCPConn, p []byte) (int, error) {
	if err := conn.SetReadDeadline(time.Now().Add(glanceTime)); err != nil {
		return 0, err
	}
	n, err := conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errNothingAtHand
	}
	return n, err
}

func unreadBytes(*net.TCPConn) (bytes int, known bool) { return 0, false }

// growReceiveBuffer asks for less until the system agrees.
func growReceiveBuffer(conn *net.UDPConn, bytes int) (granted int) {
	for bytes > 0 && conn.SetReadBuffer(bytes) != nil {
		bytes /= 2
	}
	return bytes
}

// kernelDrops knows of none: only Linux counts them for each socket.
func kernelDrops(packetConn) (uint32, error) { return 0, nil }

func seal(packetConn) bool { return false }
