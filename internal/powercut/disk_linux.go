package powercut

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// Disk knows what is durable in one folder. What a symbolic link there leads to is not on the
// disk, and no cut touches it.
type Disk struct {
	t         testing.TB
	dir       string
	launchers *os.File // their end of the socket over which they send listeners
	servers   sync.WaitGroup

	mu      sync.Mutex
	inodes  inodes
	root    *inode
	ignored *regexp.Regexp
	stall   *stall
}

// stall is a disk's plan to stop answering.
type stall struct {
	fsyncsLeft int           // negative once an fsync hangs
	reached    chan struct{} // closed then
}

// Watch puts dir on a new Disk. All that it holds now is durable. The programs on the disk must
// have ended before the cleanup that this registers.
func Watch(t testing.TB, dir string) *Disk {
	t.Helper()
	d := &Disk{t: t, inodes: inodes{}}
	dir, err := filepath.Abs(dir)
	d.must(err)
	d.dir, err = filepath.EvalSymlinks(dir)
	d.must(err)
	d.must(d.adopt())
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	d.must(err)
	d.launchers = os.NewFile(uintptr(sockets[1]), "launchers")
	d.servers.Go(func() { d.accept(sockets[0]) })
	t.Cleanup(func() {
		d.must(unix.Shutdown(sockets[0], unix.SHUT_RDWR))
		d.servers.Wait()
		d.inodes.release()
		d.must(errors.Join(unix.Close(sockets[0]), d.launchers.Close()))
	})
	return d
}

// Ignore makes the fsyncs of matching paths succeed without effect, as if the program had left them
// out. Paths are relative to the watched folder, which is ".".
func (d *Disk) Ignore(paths *regexp.Regexp) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ignored = paths
}

// StallAfter lets so many more fsyncs through, and leaves all later ones hanging until the next Cut
// or Kill. The channel is closed when the first one hangs.
//
// A cut at a random moment seldom meets a program that answers just before its fsync is done. On a
// stalled disk that moment lasts.
func (d *Disk) StallAfter(fsyncs int) <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stall = &stall{fsyncs, make(chan struct{})}
	return d.stall.reached
}

// holds counts an fsync, and reports whether it is to hang.
func (s *stall) holds() bool {
	if s == nil {
		return false
	}
	if s.fsyncsLeft--; s.fsyncsLeft == -1 {
		close(s.reached)
	}
	return s.fsyncsLeft < 0
}

// adopt forgets the past, and takes all that the folder holds for durable.
func (d *Disk) adopt() (err error) {
	d.inodes.release()
	if d.root, err = d.inodes.at(d.dir, 0); err != nil {
		return err
	}
	return d.inodes.syncTree(d.root)
}

func (d *Disk) accept(socket int) {
	for {
		l, err := receiveListener(socket)
		if err != nil {
			d.report(err)
			return
		}
		d.servers.Go(func() { d.report(errors.Join(d.serve(l), unix.Close(int(l)))) })
	}
}

func (d *Disk) serve(l listener) error {
	for {
		c, err := l.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = d.fsync(l, c)
		}
		if err != nil {
			return err
		}
	}
}

func (d *Disk) fsync(l listener, c call) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	path, watched := d.pathOf(c)
	switch {
	case !watched:
		l.pass(c)
		return nil
	case d.ignored != nil && d.ignored.MatchString(path):
		l.succeed(c)
		return nil
	case !l.waiting(c) || d.stall.holds():
		return nil
	}
	n, err := d.inodes.at(c.file(), 0)
	var present state
	if err == nil {
		present, err = d.inodes.present(n)
	}
	if !l.waiting(c) { // the program was killed, or a signal makes it call again
		return nil
	}
	if err == nil {
		n.synced = present
		l.succeed(c)
	}
	return err
}

// pathOf returns the path of what is being synced, relative to the watched folder.
func (d *Disk) pathOf(c call) (path string, watched bool) {
	path, err := os.Readlink(c.file())
	if err == nil {
		path, err = filepath.Rel(d.dir, strings.TrimSuffix(path, " (deleted)"))
	}
	return path, err == nil && filepath.IsLocal(path)
}

// report is for goroutines other than the test's.
func (d *Disk) report(err error) {
	if err != nil && !errors.Is(err, io.EOF) {
		d.t.Errorf("powercut: %v", err)
	}
}

func (d *Disk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatalf("powercut: %v", err)
	}
}
