package powercut

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

// Process is the program on a disk.
type Process interface {
	// Kill sends SIGKILL and waits for the exit.
	Kill()
}

// Kill ends the program and any stall, with the power on. What the program had not synced is still
// there for the next one to read, and still not durable.
func (d *Disk) Kill(p Process) {
	p.Kill()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stall = nil
}

// Cut kills the program, and leaves only fsynced content under fsynced names.
func (d *Disk) Cut(p Process) {
	d.t.Helper()
	d.cut(p, func(n *inode) (state, error) { return n.synced, nil })
}

// CutLeniently is Cut on a disk that had, by chance, written more than it was asked to. Most
// directories keep their unsynced changes, and files keep some of theirs, in any order.
func (d *Disk) CutLeniently(p Process, random *rand.Rand) {
	d.t.Helper()
	d.cut(p, func(n *inode) (state, error) {
		if n.mode.IsDir() && random.IntN(4) == 0 {
			return n.synced, nil
		}
		s, err := d.inodes.present(n)
		s.content = tear(n.synced.content, s.content, random)
		return s, err
	})
}

// Adopt takes all that the folder holds now for durable. Call it after changing files there while no
// program runs, or the next cut would undo the change.
func (d *Disk) Adopt() {
	d.t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.must(d.adopt())
}

// fate decides what a cut leaves of an inode.
type fate func(*inode) (state, error)

// remnant is one name that a cut leaves.
type remnant struct {
	path    string
	inode   *inode
	content []byte
}

func (d *Disk) cut(p Process, decide fate) {
	d.t.Helper()
	d.Kill(p)
	d.mu.Lock()
	defer d.mu.Unlock()
	remnants, err := survey(d.dir, d.root, nil, decide)
	d.must(err)
	d.must(empty(d.dir))
	for _, r := range remnants[1:] {
		d.must(r.create())
	}
	d.must(d.adopt())
}

// survey returns what is left of n and all below it, parents first.
func survey(path string, n *inode, ancestors []*inode, decide fate) ([]remnant, error) {
	if slices.Contains(ancestors, n) { // directories have swapped places, and only one was synced
		return nil, nil
	}
	left, err := decide(n)
	if err != nil {
		return nil, err
	}
	remnants := []remnant{{path, n, left.content}}
	for _, name := range slices.Sorted(maps.Keys(left.entries)) {
		below, err := survey(filepath.Join(path, name), left.entries[name], append(ancestors, n), decide)
		if err != nil {
			return nil, err
		}
		remnants = append(remnants, below...)
	}
	return remnants, nil
}

func empty(dir string) error {
	entries, err := os.ReadDir(dir)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = os.RemoveAll(filepath.Join(dir, entries[i].Name()))
	}
	return err
}

// create leaves sockets and pipes out.
func (r remnant) create() error {
	switch mode := r.inode.mode; {
	case mode.IsDir():
		return os.Mkdir(r.path, mode.Perm())
	case mode.IsRegular():
		return os.WriteFile(r.path, r.content, mode.Perm())
	case mode.Type() == fs.ModeSymlink:
		return os.Symlink(r.inode.target, r.path)
	}
	return nil
}
