// Package control is how commands ask a running agent: HTTP and JSON, over a socket in its data directory.
//
// The socket lies in a folder that only the agent's user may enter, so there is no login.
package control

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
)

const (
	folderName = "control"
	socketName = "socket"
	// maxAddressBytes is the longest path of a socket on macOS, which allows the least.
	maxAddressBytes = 103
)

func folderIn(dataDir string) string { return filepath.Join(dataDir, folderName) }

// listen is for the holder of the data directory's lock, so any socket that is there is stale.
func listen(dataDir string) (listener *net.UnixListener, err error) {
	folder := folderIn(dataDir)
	if err := unlink(dataDir); err != nil {
		return nil, err
	}
	if err := os.Mkdir(folder, 0o700); err != nil {
		return nil, err
	}
	err = withAddress(folder, func(address string) error {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
		return err
	})
	if err != nil {
		return nil, errors.Join(err, unlink(dataDir))
	}
	listener.SetUnlinkOnClose(false) // the address may lead elsewhere by then
	if err := os.Chmod(filepath.Join(folder, socketName), 0o600); err != nil {
		return nil, errors.Join(err, listener.Close(), unlink(dataDir))
	}
	return listener, nil
}

// unlink removes the socket and its folder, and nothing else that may have been put there.
func unlink(dataDir string) error {
	for _, path := range []string{filepath.Join(folderIn(dataDir), socketName), folderIn(dataDir)} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func dial(ctx context.Context, dataDir string) (conn net.Conn, err error) {
	err = withAddress(folderIn(dataDir), func(address string) error {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", address)
		return err
	})
	return conn, err
}

// withAddress calls use with a path of the socket that is short enough for an address, however deep its folder lies.
func withAddress(folder string, use func(address string) error) error {
	if path := filepath.Join(folder, socketName); len(path) <= maxAddressBytes {
		return use(path)
	}
	if runtime.GOOS != "linux" {
		return throughLink(folder, use)
	}
	opened, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer opened.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", opened.Fd(), socketName))
}

// throughLink takes an absolute folder.
func throughLink(folder string, use func(address string) error) error {
	temporary, err := os.MkdirTemp("", "millrace")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(temporary) }() // at worst a link is left
	link := filepath.Join(temporary, "c")
	if err := os.Symlink(folder, link); err != nil {
		return err
	}
	return use(filepath.Join(link, socketName))
}
