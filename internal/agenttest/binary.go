// Package agenttest lets a test run the real agent binary and read what it shipped.
package agenttest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/millrace/millrace/internal/testrig"
)

// Binary returns the path of the agent: $AGENT_BIN, or else one built once for this test process.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatalf("build the agent: %v", err)
	}
	return path
}

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("AGENT_BIN"); path != "" {
		return filepath.Abs(path)
	}
	root, err := testrig.Root()
	if err != nil {
		return "", err
	}
	if err := dependOnSources(root); err != nil {
		return "", err
	}
	return build(root)
})

// build puts the binary in place by a rename, since other packages' tests may be running it.
func build(root string) (string, error) {
	dir, err := testrig.CacheDir("agenttest")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "agent")
	partial := fmt.Sprintf("%s.%d", path, os.Getpid())
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", partial, "./agent")
	cmd.Dir = root
	if report, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, report)
	}
	return path, os.Rename(partial, path)
}

// dependOnSources lists the source folders. The go command notes what a test reads, and so does
// not reuse a cached result once the agent's code has changed.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	})
}
