package broker_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sys/unix"
)

// breakFsync puts a pipe, which cannot be synced, in place of the descriptor through which the log
// syncs path: the one that has never been written to.
func breakFsync(t *testing.T, path string) {
	t.Helper()
	path, err := filepath.EvalSymlinks(path)
	must(t, err)
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	defer writer.Close()
	descriptors, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	for _, entry := range descriptors {
		target, _ := os.Readlink("/proc/self/fd/" + entry.Name())
		info, _ := os.ReadFile("/proc/self/fdinfo/" + entry.Name())
		if fd, _ := strconv.Atoi(entry.Name()); target == path && strings.HasPrefix(string(info), "pos:\t0\n") {
			must(t, unix.Dup3(int(writer.Fd()), fd, unix.O_CLOEXEC))
			return
		}
	}
	t.Fatalf("no descriptor syncs %s", path)
}

func TestAFailedFsyncIsNeverAcknowledgedAndItsBatchIsForgotten(t *testing.T) {
	r := start(t)
	r.create("t")
	r.produce("t", batch("safe"))
	breakFsync(t, files(t, r.config, "topics/*/0/0*/0*")[0])
	first, second := batch("first").From(1, 0, 0), batch("second").From(1, 0, 1)
	expectCode(t, "the produce", r.tryProduce("t", first).ErrorCode, kerr.KafkaStorageError)
	equal(t, "the failure is counted", r.broker.Stats().StorageErrors > 0, true)

	eventually(t, "the partition to return", func() bool { return r.fetch("t", 0).ErrorCode == 0 })
	r.expectLog("t", "0:safe")
	expectCode(t, "the batch behind it", r.tryProduce("t", second).ErrorCode, kerr.OutOfOrderSequenceNumber)
	r.produce("t", first)
	r.produce("t", second)
	r.restart().expectLog("t", "0:safe 1:first 2:second")
}
