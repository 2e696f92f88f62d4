package disks_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/uuid"

	"github.com/millrace/millrace/broker/internal/disks"
	"github.com/millrace/millrace/broker/internal/identity"
	"github.com/millrace/millrace/broker/internal/metadata"
)

func TestAStartFindsWhatTheLastHolderWroteWhileItWaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dataDir, owner := t.TempDir(), identity.Identity{DirectoryID: uuid.New()}
		open := func() (*disks.Set, error) {
			set, err := disks.Inspect(dataDir, owner, nil)
			if err != nil {
				return nil, err
			}
			t.Cleanup(func() { _ = set.Close() })
			return set, set.Claim()
		}
		last, err := open()
		if err != nil {
			t.Fatal(err)
		}
		topic := &metadata.Topic{Name: "t", ID: uuid.New()}
		go func() {
			synctest.Wait() // until the next start waits for the lock
			if err := os.MkdirAll(filepath.Join(last.Dirs[0], disks.PartitionFolder(topic, 0), "segment"), 0o700); err != nil {
				t.Error(err)
			}
			_ = last.Close()
		}()
		next, err := open()
		if err != nil {
			t.Fatal(err)
		}
		if disk := next.Partitions[metadata.PartitionID{Topic: topic.ID}]; disk != last.Dirs[0] {
			t.Errorf("the partition is found on %q", disk)
		}
	})
}

func TestANewFolderThatIsNamedTwiceIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		set, err := disks.Inspect(t.TempDir(), identity.Identity{DirectoryID: uuid.New()}, []string{dir, dir})
		if err == nil {
			defer set.Close()
			err = set.Claim()
		}
		if err == nil || !strings.Contains(err.Error(), "twice") {
			t.Errorf("got %v", err)
		}
	})
}
