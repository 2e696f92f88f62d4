package broker_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/batchtest"
)

var newGolden = flag.String("new-golden", "", "write a further golden data directory, with this `name`, into testdata")

const goldenTime = 1_700_000_000_000

// Every release must open what any earlier one wrote. Add a directory when a format changes, and
// never change one that exists.
func TestGoldenDataDirectoriesOpen(t *testing.T) {
	if *newGolden != "" {
		writeGolden(t, filepath.Join("testdata", *newGolden))
	}
	dirs, err := filepath.Glob("testdata/data-*")
	must(t, err)
	equal(t, "there are golden directories", len(dirs) > 0, true)
	for _, dir := range dirs {
		t.Run(dir, func(t *testing.T) { checkGolden(t, dir) })
	}
}

// writeGolden leaves a snapshot with commands after it, a sealed segment with an index, and an
// active segment with a batch after its checkpoint.
func writeGolden(t *testing.T, dir string) {
	r := start(t)
	r.create("logs", "retention.ms=-1", "segment.ms=9223372036854775807", "segment.bytes=17500")
	id := r.newProducerID()
	for i, value := range []string{padded("first", 17_000), "indexed", padded("rolled", 500)} {
		r.produce("logs", batchtest.New(goldenTime+int64(i), value).From(id, 0, int32(i)))
	}
	r = r.restart()
	r.produce("logs", batchtest.New(goldenTime+3, "系统", "last").From(id, 0, 3))
	expectCode(t, "creating a topic", r.tryCreate(newTopic("empty", 2)).ErrorCode, nil)
	must(t, os.CopyFS(dir, os.DirFS(r.crashImage().DataDir)))
}

func TestGoldenClustersStart(t *testing.T) {
	if *newGolden != "" {
		writeGoldenCluster(t, filepath.Join("testdata", "cluster-"+*newGolden))
	}
	dirs, err := filepath.Glob("testdata/cluster-*")
	must(t, err)
	equal(t, "there are golden clusters", len(dirs) > 0, true)
	for _, dir := range dirs {
		c := planCluster(t, 3)
		for id, config := range c.configs {
			must(t, os.CopyFS(config.DataDir, os.DirFS(filepath.Join(dir, fmt.Sprint(id)))))
		}
		c.start(all...)
		leader := c.await("logs", 2, 2, 3)
		equal(t, "the offset of a repeat", leader.produce("logs", batchtest.New(goldenTime, "safe").From(0, 0, 0)), 0)
		leader.awaitLog("logs", 1, "0:safe")
	}
}

// writeGoldenCluster leaves a partition with an ELR and a move under way.
func writeGoldenCluster(t *testing.T, dir string) {
	c := startCluster(t, 3)
	c.createOn("logs", []int32{2, 1}, "min.insync.replicas=2", "retention.ms=-1")
	c.running[2].produce("logs", batchtest.New(goldenTime, "safe").From(c.any().newProducerID(), 0, 0))
	c.stop(3)
	expectCode(t, "the move", c.any().move("logs", 2, 3), nil)
	c.stop(1, 2)
	for id, config := range c.configs {
		must(t, os.CopyFS(filepath.Join(dir, fmt.Sprint(id)), os.DirFS(config.DataDir)))
	}
}

func TestGoldenUsersAndACLsHold(t *testing.T) {
	config := guard(newConfig(t))
	if *newGolden != "" { // some are in the snapshot, and some in commands after it
		r := startWith(t, config)
		r.as("admin").grant(onTopic(kmsg.ACLOperationCreate, "early").to("early"))
		r.ask(storeUser(t, "early", passwordOf("early"), 1))
		r = r.restart()
		r.as("admin").grant(onTopic(kmsg.ACLOperationCreate, "late").to("late"))
		r.ask(storeUser(t, "late", passwordOf("late"), 2))
		must(t, os.CopyFS(filepath.Join("testdata", "security-"+*newGolden), os.DirFS(r.crashImage().DataDir)))
	}
	dirs, err := filepath.Glob("testdata/security-*")
	must(t, err)
	equal(t, "there are golden directories", len(dirs) > 0, true)
	for _, dir := range dirs {
		config.DataDir = t.TempDir()
		must(t, os.CopyFS(config.DataDir, os.DirFS(dir)))
		addr := startWith(t, config).broker.Addr()
		for _, user := range []string{"early", "late"} {
			c := dial(t, addr).as(user)
			c.create(user)
			expectCode(t, "another topic", c.tryCreate(newTopic("other", 1)).ErrorCode, kerr.TopicAuthorizationFailed)
		}
	}
}

func checkGolden(t *testing.T, dir string) {
	config := newConfig(t)
	must(t, os.CopyFS(config.DataDir, os.DirFS(dir)))
	r := startWith(t, config)
	// The producer, silent since the directory was written, expires only at the first retention run.
	equal(t, "the offset of a repeat from the sealed segment", r.produce("logs", batchtest.New(goldenTime+1, "indexed").From(0, 0, 1)), 1)
	expectCode(t, "a gap in the sequence", r.tryProduce("logs", batch("gap").From(0, 0, 6)).ErrorCode, kerr.OutOfOrderSequenceNumber)
	r.produce("logs", batch("new").From(0, 0, 5))
	r.expectLog("logs", "0:first... 1:indexed 2:rolled.. 3:系统 4:last 5:new")
	equal(t, "the offset found by time", r.lookUp("logs", goldenTime+1).Offset, 1)
	equal(t, "the segments", len(files(t, config, "topics/logs.*/0/0*")), 2)
	equal(t, "the leader epoch", r.describe("logs", false).Partitions[0].LeaderEpoch, 2)
	equal(t, "the partitions of the later topic", len(r.describe("empty", false).Partitions), 2)
	equal(t, "something was rebuilt or reported", r.log.has("level=WARN") || r.log.has("level=ERROR"), false)
	must(t, r.broker.Close())
	snapshot, err := os.ReadFile(filepath.Join(config.DataDir, "controller", "snapshot"))
	must(t, err)
	equal(t, "the next producer id", regexp.MustCompile(`"next_producer_id":\d+`).FindString(string(snapshot)), `"next_producer_id":1000`)
}
