package faultrig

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
	"time"

	"golang.org/x/sys/unix"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/durable"
)

const (
	namespaceVariable = "MILLRACE_TEST_IN_NAMESPACE"
	noNamespace       = "NOT TESTED: a full disk needs a tmpfs in a user namespace, which this system refuses"
)

// InNamespace runs body, which must be the whole of a top-level test, in a new process with its own
// user and mount namespaces. There it may mount without privileges. If the system refuses that, body
// does not run, and the error says so. A failure of body fails the test.
func InNamespace(t *testing.T, body func()) (refusal error) {
	if os.Getenv(namespaceVariable) == "" {
		t.Parallel()
		return rerunInNamespace(t)
	}
	probe := t.TempDir()
	err := unix.Mount("tmpfs", probe, "tmpfs", 0, "size=4096")
	if errors.Is(err, os.ErrPermission) {
		t.Skipf("%s: mount: %v", noNamespace, err)
	}
	must(t, err)
	must(t, unix.Unmount(probe, 0))
	body()
	return nil
}

func rerunInNamespace(t *testing.T) (refusal error) {
	var timeout time.Duration
	if deadline, ok := t.Deadline(); ok {
		timeout = time.Until(deadline) * 19 / 20 // so that it is the one to report a hang
	}
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.timeout="+timeout.String(), "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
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
		return fmt.Errorf("%s: %w", noNamespace, err)
	case err != nil:
		t.Fatalf("%v\n%s", err, report)
	case strings.Contains(string(output), noNamespace):
		return errors.New(string(report))
	case !strings.Contains(string(output), "--- PASS: "+t.Name()):
		t.Fatalf("the test did not run in its namespace:\n%s", output)
	}
	t.Logf("in its namespace:\n%s", report)
	return nil
}

// SmallDisk is a real file system, which only this test and its agents see.
type SmallDisk struct {
	Dir string
	t   *testing.T
}

// MountSmallDisk works only within InNamespace.
func MountSmallDisk(t *testing.T, bytes int) *SmallDisk {
	disk := &SmallDisk{t.TempDir(), t}
	must(t, unix.Mount("tmpfs", disk.Dir, "tmpfs", 0, fmt.Sprintf("size=%d", bytes)))
	t.Cleanup(func() { must(t, unix.Unmount(disk.Dir, unix.MNT_DETACH)) })
	return disk
}

func (d *SmallDisk) free() int64 {
	free, _, err := durable.Space(d.Dir)
	must(d.t, err)
	return free
}

func (d *SmallDisk) ballast() string { return filepath.Join(d.Dir, "ballast") }

// FillLeaving acts as another program, which takes all free space but so many bytes.
func (d *SmallDisk) FillLeaving(bytes int64) {
	file, err := os.OpenFile(d.ballast(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(d.t, err)
	defer file.Close()
	for excess := d.free() - bytes; excess > 0; excess = d.free() - bytes {
		if _, err := file.Write(make([]byte, excess)); !errors.Is(err, unix.ENOSPC) {
			must(d.t, err)
		}
	}
}

// Release gives back what FillLeaving took.
func (d *SmallDisk) Release() { must(d.t, os.Remove(d.ballast())) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
