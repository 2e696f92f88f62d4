package listen

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"runtime"
	"syscall"

	"github.com/millrace/millrace/internal/takeover"
)

// unixSlotBytes is more than Linux lets one datagram have, with pages of 4 KiB.
const unixSlotBytes = 5 << 20

func bindUnix(path string) (*port, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New(`Windows has no Unix datagram sockets; use protocol = "udp" or "tcp"`) //nolint:staticcheck // a proper noun
	}
	if err := removeStaleSocket(path); err != nil {
		return nil, err
	}
	conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: path, Net: "unixgram"})
	if err != nil {
		return nil, err
	}
	ours, err := os.Lstat(path)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &port{conn: conn, unlink: func() error {
		if now, err := os.Lstat(path); err == nil && os.SameFile(ours, now) {
			return os.Remove(path)
		}
		return nil
	}}, nil
}

func listenUnix(src *Source) (receiver, error) {
	if err := os.Chmod(src.at.Address, src.at.Mode); err != nil {
		return nil, err
	}
	d := newDatagrams(src, 1, unixSlotBytes)
	host, _ := os.Hostname() // empty after an error
	d.peerName = cmp.Or(host, "localhost")
	return d, nil
}

// removeStaleSocket removes a socket that nobody receives on, and refuses any other file.
func removeStaleSocket(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return fmt.Errorf("%s exists and is not a socket; remove it, or choose another path", path)
	}
	takeover.Await(func() bool {
		var conn net.Conn
		if conn, err = net.Dial("unixgram", path); err == nil {
			_ = conn.Close() // nothing was written
		}
		return err == nil
	})
	switch {
	case err == nil:
		return fmt.Errorf("another process is receiving on %s", path)
	case errors.Is(err, syscall.ECONNREFUSED):
		return os.Remove(path)
	}
	return fmt.Errorf("the socket %s may be in use: %w", path, err)
}
