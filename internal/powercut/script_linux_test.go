package powercut

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/millrace/millrace/internal/testrig"
)

const (
	scriptFlag = "-script"
	patience   = time.Minute
)

// TestMain lets the test binary be the program on the disk, which performs steps such as
// "append a text; fsync a".
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != scriptFlag {
		os.Exit(m.Run())
	}
	for step := range strings.SplitSeq(os.Args[2], ";") {
		if err := perform(strings.Fields(step)); err != nil {
			fmt.Fprintln(os.Stderr, step, err)
			os.Exit(1)
		}
	}
	unix.Exit(0) // os.Exit would linger for a second under the race detector
}

func perform(words []string) error {
	switch verb, path := words[0], words[1]; verb {
	case "append":
		return withFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, func(f *os.File) error {
			_, err := f.WriteString(words[2])
			return err
		})
	case "fsync":
		return withFile(path, os.O_RDONLY, (*os.File).Sync)
	case "fdatasync":
		return withFile(path, os.O_RDONLY, func(f *os.File) error { return unix.Fdatasync(int(f.Fd())) })
	case "mkdir":
		return os.Mkdir(path, 0o700)
	case "remove":
		return os.RemoveAll(path)
	case "rename":
		return os.Rename(path, words[2])
	case "link":
		return os.Symlink(words[2], path)
	}
	return errors.ErrUnsupported
}

func withFile(path string, flags int, use func(*os.File) error) error {
	f, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(use(f), f.Close())
}

// newDisk returns a disk that holds old=1.
func newDisk(t *testing.T) *Disk {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "old"), []byte("1"), 0o600); err != nil {
		t.Fatal(err)
	}
	return Watch(t, dir)
}

func start(t *testing.T, d *Disk, script string) *testrig.Process {
	t.Helper()
	cmd := d.Command("/proc/self/exe", scriptFlag, script)
	cmd.Dir = d.dir
	p, err := testrig.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

func run(t *testing.T, d *Disk, script string) *testrig.Process {
	t.Helper()
	p := start(t, d, script)
	if err := p.Succeed(patience); err != nil {
		t.Fatal(err)
	}
	return p
}

// describe lists a folder as "dir/ file=content link->target".
func describe(t *testing.T, dir string) string {
	t.Helper()
	var words []string
	tree := os.DirFS(dir)
	err := fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
			return err
		case entry.IsDir():
			words = append(words, path+"/")
			return nil
		case entry.Type() == fs.ModeSymlink:
			target, err := fs.ReadLink(tree, path)
			words = append(words, path+"->"+target)
			return err
		}
		content, err := fs.ReadFile(tree, path)
		words = append(words, path+"="+string(content))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(words, " ")
}

func expect(t *testing.T, dir, want string) {
	t.Helper()
	if got := describe(t, dir); got != want {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}
