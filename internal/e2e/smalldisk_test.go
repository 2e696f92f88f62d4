//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/durable"
)

const (
	namespaceVariable = "MILLRACE_TEST_IN_NAMESPACE"
	noNamespace       = "NOT TESTED: a full disk needs a tmpfs in a user namespace, which this system refuses"
)

// smallDisk is a real file system of smallDiskBytes, which only this test and its agents see.
type smallDisk struct {
	t   *testing.T
	dir string
}

// onSmallDisk runs body, which must be the whole of a top-level test, in a new process with its own
// user and mount namespaces. There it may mount without privileges.
func onSmallDisk(t *testing.T, body func(smallDisk)) {
	if os.Getenv(namespaceVariable) == "" {
		t.Parallel()
		rerunInNamespace(t)
		return
	}
	disk := smallDisk{t, t.TempDir()}
	err := unix.Mount("tmpfs", disk.dir, "tmpfs", 0, fmt.Sprintf("size=%d", smallDiskBytes))
	if errors.Is(err, os.ErrPermission) {
		t.Skipf("%s: mount: %v", noNamespace, err)
	}
	must(t, err)
	t.Cleanup(func() { must(t, unix.Unmount(disk.dir, unix.MNT_DETACH)) })
	body(disk)
}

func rerunInNamespace(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.timeout=10m", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
	cmd.Env = append(os.Environ(), namespaceVariable+"=1", "AGENT_BIN="+agenttest.Binary(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   unix.SIGKILL,
	}
	output, err := cmd.CombinedOutput()
	report := regexp.MustCompile(`(?m)^(===|---|PASS|FAIL).*\n`).ReplaceAll(output, nil)
	switch {
	case errors.Is(err, os.ErrPermission) || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EINVAL):
		t.Skipf("%s: %v", noNamespace, err)
	case err != nil:
		t.Fatalf("%v\n%s", err, report)
	case strings.Contains(string(output), noNamespace):
		t.Skipf("%s", report)
	case !strings.Contains(string(output), "--- PASS: "+t.Name()):
		t.Fatalf("the test did not run in its namespace:\n%s", output)
	}
	t.Logf("in its namespace:\n%s", report)
}

func (d smallDisk) free() int64 {
	free, _, err := durable.Space(d.dir)
	must(d.t, err)
	return free
}

func (d smallDisk) ballast() string { return filepath.Join(d.dir, "ballast") }

// fillLeaving acts as another program, which takes all free space but so many bytes.
func (d smallDisk) fillLeaving(bytes int64) {
	file, err := os.OpenFile(d.ballast(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(d.t, err)
	defer file.Close()
	for excess := d.free() - bytes; excess > 0; excess = d.free() - bytes {
		if _, err := file.Write(make([]byte, excess)); !errors.Is(err, unix.ENOSPC) {
			must(d.t, err)
		}
	}
}

// release gives back what fillLeaving took.
func (d smallDisk) release() { must(d.t, os.Remove(d.ballast())) }
