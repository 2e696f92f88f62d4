package disk

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

// Each system has its own code for this, and rotation depends on it.
func TestAnOpenFileKeepsItsIdentityThroughARenameAndCanBeRemoved(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	path, rotated := filepath.Join(dir, "app.log"), filepath.Join(dir, "app.log.1")
	must(os.WriteFile(path, []byte("old"), 0o600))
	f, opened, err := Open(path)
	must(err)
	defer f.Close()

	must(os.Rename(path, rotated))
	must(os.WriteFile(path, []byte("new"), 0o600))
	moved, err := At(rotated)
	must(err)
	if moved.Inode != opened.Inode || moved.Device != opened.Device || moved.Size != 3 || !moved.LooksLike(opened.Stamp) {
		t.Errorf("opened as %+v, and renamed it is %+v", opened, moved)
	}
	if successor := IdentityAt(path); successor.Inode == opened.Inode || successor.Inode == 0 {
		t.Errorf("the next file of that name is %+v, and the first has the inode %d", successor, opened.Inode)
	}

	must(os.Remove(rotated))
	if text, err := io.ReadAll(f); err != nil || string(text) != "old" {
		t.Errorf("the removed file gave %q, %v", text, err)
	}
	if _, err := At(dir); !errors.Is(err, ErrNotRegular) {
		t.Errorf("a folder gave %v", err)
	}
	if _, err := At(filepath.Join(path, "below")); !IsGone(err) {
		t.Errorf("a path through a file gave %v", err)
	}
}
