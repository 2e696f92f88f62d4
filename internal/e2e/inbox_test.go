//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/millrace/millrace/internal/agenttest"
)

// arrivalGap paces the files that arrive while an agent runs.
const arrivalGap = 2 * time.Millisecond

// inbox is a spool directory that gets numbered lines.
type inbox struct {
	t       *testing.T
	dir     string
	width   int
	gbk     bool
	written int
}

// drop adds a file, whole, and returns its path. Names sort in the order of the lines.
func (in *inbox) drop(lines int) string {
	in.t.Helper()
	path := filepath.Join(in.dir, fmt.Sprintf("%0*d.log", numberDigits, in.written+1))
	text := make([]byte, 0, lines*(in.width+1))
	for range lines {
		in.written++
		text = append(append(text, line(in.written, in.width)...), '\n')
	}
	if in.gbk {
		var err error
		text, err = simplifiedchinese.GBK.NewEncoder().Bytes(text)
		must(in.t, err)
	}
	must(in.t, os.WriteFile(path+".tmp", text, 0o600))
	must(in.t, os.Rename(path+".tmp", path))
	return path
}

// dropBytes adds files of about a mebibyte, up to a total, and returns the last one's path.
func (in *inbox) dropBytes(total int) (path string) {
	const fileBytes = 1 << 20
	for ; total > 0; total -= fileBytes {
		path = in.drop(min(total, fileBytes)/in.width + 1)
	}
	return path
}

// trickle adds small files one after another, and returns right after the last.
func (in *inbox) trickle(random *rand.Rand, files int) {
	for range files {
		time.Sleep(arrivalGap)
		in.drop(1 + random.IntN(40))
	}
}

// awaitFinished waits until the source has renamed or deleted a file, and so let go of its lines.
func (in *inbox) awaitFinished(agent *agenttest.Agent, path string) {
	in.t.Helper()
	held := filepath.Join(in.dir, "."+filepath.Base(path)+".millrace-finishing")
	await(in.t, agent, "the source to finish "+path, func() bool { return !exists(path) && !exists(held) })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
