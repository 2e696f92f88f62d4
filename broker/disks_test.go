package broker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
)

// onDisks leaves a stopped broker whose topics "t0" and "t1" are on the disks of those numbers.
func onDisks(t *testing.T) (broker.Config, []string) {
	dirs := []string{filepath.Join(t.TempDir(), "0"), filepath.Join(t.TempDir(), "1")}
	r := start(t, "log.dirs="+strings.Join(dirs, ", "))
	for _, name := range []string{"t0", "t1"} {
		r.create(name)
		r.produce(name, batch(name))
	}
	for i, dir := range r.ask(&kmsg.DescribeLogDirsRequest{Version: 4}).(*kmsg.DescribeLogDirsResponse).Dirs {
		equal(t, "the disk", fmt.Sprintln(dir.Dir, len(dir.Topics), dir.Topics[0].Topic, dir.Topics[0].Partitions[0].Size), fmt.Sprintln(dirs[i], 1, fmt.Sprint("t", i), len(batch("t0").Bytes())))
	}
	must(t, r.broker.Close())
	return r.config, dirs
}

func TestPartitionsMayBeMovedBetweenDisksWhileTheBrokerIsStopped(t *testing.T) {
	config, dirs := onDisks(t)
	config.Properties["log.dirs"] = dirs[0]
	expectRefusal(t, config, "holds 1 partitions and is not in log.dirs")

	folders, err := filepath.Glob(filepath.Join(dirs[1], "t1.*"))
	must(t, err)
	must(t, os.CopyFS(filepath.Join(dirs[0], filepath.Base(folders[0])), os.DirFS(folders[0])))
	config.Properties["log.dirs"] = strings.Join(dirs, ",")
	expectRefusal(t, config, "move aside the copy that is out of date")

	must(t, os.RemoveAll(folders[0]))
	config.Properties["log.dirs"] = dirs[0]
	startWith(t, config).expectLog("t1", "0:t1")
}

func TestADiskThatIsNotMountedIsNeverTakenForAnEmptyOne(t *testing.T) {
	config, dirs := onDisks(t)
	must(t, os.RemoveAll(dirs[1]))
	must(t, os.Mkdir(dirs[1], 0o700))
	expectRefusal(t, config, "mount or restore that")

	must(t, os.WriteFile(filepath.Join(dirs[1], "replaced"), nil, 0o600))
	r := startWith(t, config)
	r.expectLog("t0", "0:t0")
	r = r.restart()
	equal(t, "the leader of the lost partition", r.describe("t1", false).Partitions[0].Leader, -1)
	expectCode(t, "an unclean election", r.elect("t1", 1), nil)
	r.produce("t1", batch("anew"))
}

func TestADiskServesOneBroker(t *testing.T) {
	config, _ := onDisks(t)
	config.DataDir = t.TempDir()
	expectRefusal(t, config, "belongs to another data directory")
}

func TestPartitionsInTheDataDirectoryAreNotLeftBehindByLogDirs(t *testing.T) {
	config := newConfig(t, "log.dirs="+t.TempDir())
	must(t, os.CopyFS(config.DataDir, os.DirFS("testdata/data-v1")))
	expectRefusal(t, config, "is not in log.dirs")
	config.Properties["log.dirs"] += "," + filepath.Join(config.DataDir, "topics")
	startWith(t, config).expectLog("logs", "0:first... 1:indexed 2:rolled.. 3:系统 4:last")
}

func TestAReplicaThatHasLostItsFilesIsNotElected(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"topics/*", "topics/t.*", "topics/t.*/0", "topics/t.*/0/*", "topics/t.*/0/0*"} {
		t.Run(lost, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, 3)
			c.createOn("t", []int32{1, 2}, "min.insync.replicas=2")
			c.running[1].produce("t", batch("a"))
			c.stop(2, 1)
			for _, path := range files(t, c.configs[1], lost) {
				must(t, os.RemoveAll(path))
			}
			must(t, os.WriteFile(filepath.Join(c.configs[1].DataDir, "topics", "replaced"), nil, 0o600))
			c.start(1)
			c.await("t", -1)
			c.start(2)
			expectCode(t, "the election", c.await("t", 2, 1, 2).elect("t", 0), nil)
			c.await("t", 1, 1, 2).awaitLog("t", 1, "0:a")
		})
	}
}
