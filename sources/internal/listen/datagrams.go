package listen

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"github.com/millrace/millrace/sources/internal/outlet"
)

const (
	// udpSlots datagrams are received at a time, each with room for the longest.
	udpSlots, udpSlotBytes = 32, 64 << 10
	// dropPoll is how often the kernel is asked what it has dropped.
	dropPoll = 250 * time.Millisecond
)

// packetConn is a *net.UDPConn or a *net.UnixConn.
type packetConn interface {
	net.PacketConn
	syscall.Conn
}

// datagram lasts until the next are received.
type datagram struct {
	data []byte
	// peer is not valid on a Unix socket.
	peer netip.Addr
	// cutBytes did not fit the buffer.
	cutBytes int
}

// datagrams receives over UDP or a Unix socket.
type datagrams struct {
	*Source
	conn   packetConn
	reader *packetReader

	names peerNames
	// peer sent the last datagram.
	peer     netip.Addr
	peerName string
	cutLog   rate.Sometimes
}

func listenUDP(src *Source) receiver {
	conn := src.port.conn.(*net.UDPConn)
	if granted := growReceiveBuffer(conn, int(src.at.ReceiveBuffer)); granted < int(src.at.ReceiveBuffer) {
		src.env.Log.Warn("the system grants less than receive_buffer, so bursts are dropped sooner; on Linux, raise net.core.rmem_max",
			"wanted_bytes", int(src.at.ReceiveBuffer), "granted_bytes", granted)
	}
	return newDatagrams(src, udpSlots, udpSlotBytes)
}

func newDatagrams(src *Source, slots, slotBytes int) *datagrams {
	conn := src.port.conn
	return &datagrams{Source: src, conn: conn, reader: newPacketReader(conn, slots, slotBytes), names: peerNames{}, cutLog: rate.Sometimes{Interval: logInterval}}
}

func (d *datagrams) addr() net.Addr { return d.conn.LocalAddr() }

func (d *datagrams) run(ctx context.Context, to *outlet.Outlet) error {
	if d.at.Network == UDP {
		defer d.watchDrops()()
	}
	w := d.at.Protocol.Datagrams(to)
	defer w.Flush()
	if err := d.receive(ctx, w); err != nil {
		return fmt.Errorf("receive on %s: %w", d.addr(), err)
	}
	if d.isLent() {
		return nil
	}
	// A sealed socket runs empty, however long a slow channel makes that take.
	sealed, end := seal(d.conn), time.Now().Add(lingerTime)
	for sealed || time.Now().Before(end) {
		if got, err := d.takeNext(w, false); !got {
			return err
		}
	}
	return nil
}

// receive takes datagrams until ctx ends, and flushes whenever it would have to wait.
func (d *datagrams) receive(ctx context.Context, w Datagrams) (err error) {
	defer interruptAt(ctx, d.conn.SetReadDeadline)()
	for got := true; ctx.Err() == nil && err == nil; {
		if !got {
			w.Flush()
		}
		got, err = d.takeNext(w, !got)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil
	}
	return err
}

func (d *datagrams) takeNext(w Datagrams, wait bool) (got bool, err error) {
	received, err := d.reader.read(wait)
	bytes := 0
	for i := range received {
		bytes += len(received[i].data)
	}
	w.Received(bytes)
	for i := range received {
		d.take(w, &received[i])
	}
	return len(received) > 0, err
}

func (d *datagrams) take(w Datagrams, g *datagram) {
	if g.peer != d.peer {
		d.peer, d.peerName = g.peer, d.names.of(g.peer)
	}
	w.Take(d.peerName, g.data)
	if g.cutBytes > 0 {
		d.env.Status.Count("lost_datagram_bytes", int64(g.cutBytes))
		d.cutLog.Do(func() {
			d.env.Log.Warn("the end of a datagram was lost for its length", "kept_bytes", len(g.data), "lost_bytes", g.cutBytes)
		})
	}
}

// watchDrops counts the kernel's drops apart from the receiving, which a full channel holds up.
func (d *datagrams) watchDrops() (stop func()) {
	stopped := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		var unlogged int64
		var loggedAt time.Time
		for ticks, last := time.Tick(dropPoll), false; !last; {
			select {
			case <-ticks:
			case <-stopped:
				last = true
			}
			if unlogged += d.countDrops(); unlogged > 0 && (last || time.Since(loggedAt) >= logInterval) {
				d.env.Log.Warn("the kernel dropped datagrams: they came faster than the channels took them, or during the stop",
					"address", d.addr().String(), "datagrams", unlogged)
				unlogged, loggedAt = 0, time.Now()
			}
		}
	})
	return func() { close(stopped); watcher.Wait() }
}

func (d *datagrams) countDrops() int64 {
	drops, err := kernelDrops(d.conn)
	if d.env.Status.Report("counting dropped datagrams", err); err != nil || drops == d.port.drops {
		return 0
	}
	more := int64(drops - d.port.drops) // right also when the kernel's count wraps
	d.port.drops = drops
	d.env.Status.Count("dropped_datagrams", more)
	return more
}

// peerNames spares senders that take turns an allocation for each datagram.
type peerNames map[netip.Addr]string

func (n peerNames) of(addr netip.Addr) string {
	const maxNames = 16 << 10
	name, known := n[addr]
	if !known {
		if len(n) == maxNames {
			clear(n)
		}
		name = PeerName(addr)
		n[addr] = name
	}
	return name
}
