package testrig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"time"
)

// Ports come from below the kernel's ephemeral range, so that no outgoing connection takes one
// while its server is down. Listening on a twin, portCount higher, claims a port across processes.
const (
	firstPort    = 12000
	portCount    = 10000
	portAttempts = 100
)

// Port is a free loopback port that no other user of this package gets until Release.
type Port struct {
	Addr string
	twin net.Listener
}

// ReservePort finds a free port.
func ReservePort() (port Port, err error) {
	for range portAttempts {
		if port, err = reserve(firstPort + rand.IntN(portCount)); err == nil {
			return port, nil
		}
	}
	return Port{}, fmt.Errorf("no free loopback port in %d attempts: %w", portAttempts, err)
}

func reserve(number int) (Port, error) {
	twin, err := net.Listen("tcp", loopback(number+portCount))
	if err != nil {
		return Port{}, err
	}
	probe, err := net.Listen("tcp", loopback(number))
	if err != nil {
		_ = twin.Close()
		return Port{}, err
	}
	return Port{loopback(number), twin}, probe.Close()
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// Release gives the port up.
func (p Port) Release() { _ = p.twin.Close() }

// AwaitListener waits until addr accepts connections. It fails if the process exits first.
func (p *Process) AwaitListener(addr string, timeout time.Duration) error {
	for deadline := time.Now().Add(timeout); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.DialTimeout("tcp", addr, time.Second)
		switch {
		case err == nil:
			return conn.Close()
		case p.Exited():
			return fmt.Errorf("%s exited before it listened on %s:\n%s", p.cmd.Path, addr, p.Stderr())
		case time.Now().After(deadline):
			return fmt.Errorf("%s did not listen within %s: %w\n%s", p.cmd.Path, timeout, err, p.Stderr())
		}
	}
}
