// Package takeover takes locks and ports that a killed process may still hold. The kernel frees them one by one
// while it exits, and its successor may have started by then.
package takeover

import (
	"errors"
	"net"
	"time"

	"github.com/gofrs/flock"

	"github.com/millrace/millrace/internal/system"
)

const (
	// Patience is how long a holder may take to exit. One that stays longer is taken to be running.
	Patience = 2 * time.Second
	retryGap = 10 * time.Millisecond
)

// Await calls try until it no longer finds the thing held, or Patience is over.
func Await(try func() (held bool)) {
	for deadline := time.Now().Add(Patience); try() && time.Now().Before(deadline); {
		time.Sleep(retryGap)
	}
}

// Lock is a patient TryLock.
func Lock(lock *flock.Flock) (locked bool, err error) {
	Await(func() bool {
		locked, err = lock.TryLock()
		return !locked && err == nil
	})
	return locked, err
}

// ListenTCP is a patient net.Listen.
func ListenTCP(address string) (net.Listener, error) { return bind(net.Listen, "tcp", address) }

// ListenUDP is a patient net.ListenPacket.
func ListenUDP(address string) (net.PacketConn, error) { return bind(net.ListenPacket, "udp", address) }

func bind[S any](listen func(network, address string) (S, error), network, address string) (socket S, err error) {
	Await(func() bool {
		socket, err = listen(network, address)
		return errors.Is(err, system.ErrAddressInUse)
	})
	return socket, err
}
