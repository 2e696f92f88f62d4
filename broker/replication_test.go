package broker_test

import (
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/batchtest"
)

var all = []int32{1, 2, 3}

func TestAResendAfterAFailoverIsStoredOnceAndLeadershipReturns(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, "leader.imbalance.check.interval.seconds=1")
	c.createOn("t", all)
	id := c.running[2].newProducerID()
	sendFive := func(leader *rig) {
		for i := range int32(5) {
			equal(t, "the offset", leader.produce("t", batch("a").From(id, 0, i)), int64(i))
		}
	}
	sendFive(c.running[1])
	expectCode(t, "a produce to a follower", c.running[2].tryProduce("t", batch("x")).ErrorCode, kerr.NotLeaderForPartition)
	expectCode(t, "a fetch from a follower", c.running[2].fetch("t", 0).ErrorCode, kerr.NotLeaderForPartition)

	c.stop(1)
	leader := c.await("t", 2, 2, 3)
	sendFive(leader)
	leader.produce("t", batch("b").From(id, 0, 5))
	equal(t, "another broker's producer ids are others", c.running[3].newProducerID() != id, true)
	c.start(1)
	c.await("t", 1, all...).awaitLog("t", 6, "0:a 1:a 2:a 3:a 4:a 5:b")
}

func TestBelowTheMinimumNothingIsCommittedAndTheLastFollowerStaysEligible(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.createOn("t", []int32{1, 2}, "min.insync.replicas=2")
	c.running[1].produce("t", batch("safe"))
	c.stop(2)
	leader := c.await("t", 1, 1)
	expectCode(t, "acks=all", leader.tryProduce("t", batch("x")).ErrorCode, kerr.NotEnoughReplicas)
	unsafe := produceRequest("t", batch("unsafe").Bytes())
	unsafe.Acks = 1
	expectCode(t, "acks=1", produced(leader.ask(unsafe)).ErrorCode, nil)
	leader.expectLog("t", "0:safe")

	c.stop(1)
	c.start(2)
	c.await("t", 2, 2)
	c.start(1)
	leader = c.await("t", 2, 1, 2)
	leader.produce("t", batch("next"))
	expectCode(t, "the election", leader.elect("t", 0), nil)
	c.await("t", 1, 1, 2).awaitLog("t", 2, "0:safe 1:next")
}

func TestALeaderWithoutFollowersServesWhatWasCommittedBeforeItsRestart(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.createOn("t", []int32{1, 2}, "min.insync.replicas=2")
	c.running[1].produce("t", batch("a"))
	c.stop(2, 1)
	c.start(1)
	c.await("t", 1, 1).awaitLog("t", 1, "0:a")
}

func TestAStaleReplicaLeadsOnlyWhenTheOperatorAsks(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.createOn("asked", []int32{1, 2})
	c.createOn("allowed", []int32{1, 2}, "unclean.leader.election.enable=true")
	c.running[1].produce("asked", batch("kept"))
	c.stop(2)
	c.await("asked", 1, 1).produce("asked", batch("lost"))
	c.stop(1)
	c.start(2)
	c.await("allowed", 2, 2)
	c.await("asked", -1)
	expectCode(t, "its metadata", c.any().describe("asked", false).Partitions[0].ErrorCode, kerr.LeaderNotAvailable)
	expectCode(t, "a preferred election", c.any().elect("asked", 0), kerr.PreferredLeaderNotAvailable)

	expectCode(t, "an unclean election", c.any().elect("asked", 1), nil)
	c.await("asked", 2, 2).produce("asked", batch("new"))
	equal(t, "the loss is reported", c.running[2].log.has("acknowledged records may be lost"), true)
	c.start(1)
	c.await("asked", 2, 1, 2).elect("asked", 0)
	c.await("asked", 1, 1, 2).awaitLog("asked", 2, "0:kept 1:new")
}

func TestDamageIsMendedFromAnotherReplica(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*testing.T, *cluster){
		"a sealed batch": func(t *testing.T, c *cluster) { flip(t, c.configs[1], "sealed") },
		"the last batch": func(t *testing.T, c *cluster) { flip(t, c.configs[1], "last") },
		"a cut tail": func(t *testing.T, c *cluster) {
			must(t, os.Truncate(files(t, c.configs[1], "topics/*/0/*2-0/0*")[0], 50))
		},
		"the metadata":   func(t *testing.T, c *cluster) { must(t, os.RemoveAll(files(t, c.configs[1], "controller")[0])) },
		"the whole disk": func(t *testing.T, c *cluster) { must(t, os.RemoveAll(c.configs[1].DataDir)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, 3)
			c.createOn("t", all, "segment.bytes=1024")
			for _, value := range []string{"sealed", padded("", 850), "second", "last"} {
				c.running[1].produce("t", batch(value))
			}
			c.stop(1)
			spoil(t, c)
			c.start(1)
			eventually(t, "the mended replica to lead and to serve every record", func() bool {
				c.running[1].elect("t", 0)
				text := ""
				if part := c.running[1].fetch("t", 0); part.ErrorCode == 0 && part.HighWatermark == 4 {
					text, _ = c.running[1].decode(part)
				}
				return text == "0:sealed 1:........ 2:second 3:last"
			})
		})
	}
}

func TestTheLastCopyPassesOverWhatIsLostAndSoDoItsFollowers(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.createOn("t", []int32{1, 2})
	c.stop(2)
	for _, value := range []string{"first", "middle", "last"} {
		c.await("t", 1, 1).produce("t", batch(value))
	}
	c.stop(1)
	flip(t, c.configs[1], "middle")
	c.start(1, 2)
	c.await("t", 2, 1, 2).awaitLog("t", 3, "0:first 2:last")
}

func TestAHoleAcrossLeaderEpochsIsCopiedOnce(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 5)
	c.createOn("t", []int32{1, 2})
	c.stop(2)
	for _, value := range []string{"earlier", "later"} {
		c.await("t", 1, 1).produce("t", batch(value))
		c.stop(1)
		c.start(1)
	}
	c.stop(1)
	flip(t, c.configs[1], "earlier")
	flip(t, c.configs[1], "later")
	c.start(1, 2)
	equal(t, "the next offset", c.await("t", 2, 1, 2).produce("t", batch("next")), 2)
}

func TestAFollowerBehindTheLeadersRetentionStartsAnew(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, quickRetention)
	c.createOn("t", all, "segment.bytes=1024", "retention.ms=3600000")
	c.stop(3)
	leader := c.await("t", 1, 1, 2)
	leader.produce("t", batchtest.New(time.Now().Add(-2*time.Hour).UnixMilli(), padded("old", 1000)))
	leader.produce("t", batch("new"))
	eventually(t, "the old segment to go", func() bool { return leader.lookUp("t", earliest).Offset == 1 })
	c.start(3)
	c.await("t", 1, all...)
	expectCode(t, "the move", leader.move("t", 3), nil)
	c.await("t", 3, 3).awaitLog("t", 2, "1:new")
	eventually(t, "the old copies to go", func() bool { return len(files(t, c.configs[1], "topics/t.*/*")) == 0 })
}

func TestABrokerThatMissedATopicsDeletionKeepsNothingOfItsEarlierLife(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.createOn("t", all)
	c.running[1].produce("t", batch("old", "life"))
	c.stop(3)
	expectCode(t, "the deletion", c.any().tryDelete("t"), nil)
	c.any().create("t")
	c.running[c.any().describe("t", false).Partitions[0].Leader].produce("t", batch("new"))
	c.start(3)
	expectCode(t, "the move", c.any().move("t", 3), nil)
	c.await("t", 3, 3).awaitLog("t", 1, "0:new")
	eventually(t, "one folder to be left", func() bool { return len(files(t, c.configs[3], "topics/t.*")) == 1 })
}

func TestABrokerWithAFullDiskLeavesWritingToTheOthers(t *testing.T) {
	t.Parallel()
	c := planCluster(t, 3)
	*c.configs[1].MinFreeSpace = math.MaxInt64
	c.start(all...)
	c.any().create("t")
	expectCode(t, "the move", c.any().move("t", all...), nil)
	c.await("t", 2, 2, 3).produce("t", batch("a"))
}

func TestALeaderWhoseDiskIsGoneLeavesWritingToTheOthers(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.createOn("t", all)
	must(t, os.Rename(files(t, c.configs[1], "topics")[0], filepath.Join(t.TempDir(), "unmounted")))
	c.await("t", 2, 2, 3).produce("t", batch("a"))
}

func TestALeaderThatCannotConfirmItsOfficeGivesNoFinalRefusal(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.createOn("t", all, "min.insync.replicas=1")
	leader := c.running[1]
	leader.produce("t", batch("a").From(1, 0, 0))
	expectCode(t, "a gap", leader.tryProduce("t", batch("c").From(1, 0, 2)).ErrorCode, kerr.OutOfOrderSequenceNumber)
	expectCode(t, "an offset past the end", leader.fetch("t", 9).ErrorCode, kerr.OffsetOutOfRange)
	c.stop(2, 3)
	expectCode(t, "a gap, with no controller", leader.tryProduce("t", batch("c").From(1, 0, 2)).ErrorCode, kerr.NotLeaderForPartition)
	expectCode(t, "that offset, with no controller", leader.fetch("t", 9).ErrorCode, kerr.NotLeaderForPartition)
}

func TestAClientPortRefusesAReplicasFetch(t *testing.T) {
	r := start(t)
	r.create("t")
	req := fetchRequest("t", 0)
	req.ReplicaID = 2
	expectCode(t, "the fetch", fetched(r.ask(req)).ErrorCode, kerr.ClusterAuthorizationFailed)
}

func TestABatchCannotOvertakeOneThatCameBeforeItsTopicWasKnown(t *testing.T) {
	r := start(t)
	first, second := batch("first").From(1, 0, 0), batch("second").From(1, 0, 1)
	expectCode(t, "the first", r.tryProduce("t", first).ErrorCode, kerr.UnknownTopicOrPartition)
	r.create("t")
	expectCode(t, "the second", r.tryProduce("t", second).ErrorCode, kerr.OutOfOrderSequenceNumber)
	r.produce("t", first)
	r.produce("t", second)
	r.expectLog("t", "0:first 1:second")
}

func TestAClusterHasSafeDefaultsAndAnyBrokerAdministersIt(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	for id, r := range c.running {
		name := string('a' + id)
		equal(t, "the copies of a topic made on demand", len(r.describe(name, true).Partitions[0].Replicas), 3)
		req := &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name, ConfigNames: []string{"min.insync.replicas"}},
		}}
		equal(t, "its min.insync.replicas", *r.ask(req).(*kmsg.DescribeConfigsResponse).Resources[0].Configs[0].Value, "2")
	}
}
