package broker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestTheBrokersPropertiesComeIntoForceAtOnceAndOutliveIt(t *testing.T) {
	r := start(t, "num.partitions=2", "message.max.bytes=5000")
	r.create("t")
	r.alter(ofCluster, "num.partitions=3", "delete.topic.enable=false", "message.max.bytes=500")
	r.alter(ofBroker("1"), "num.partitions=4")
	for i, next := range []func() *rig{func() *rig { return r }, func() *rig { return startWith(t, r.crashImage()) }, r.restart} {
		r := next()
		equal(t, "the partitions", len(r.describe(fmt.Sprint("new", i), true).Partitions), 4)
		expectCode(t, "deleting", r.tryDelete("t"), kerr.TopicDeletionDisabled)
		expectCode(t, "a large batch", r.tryProduce("t", batch(padded("a", 1000))).ErrorCode, kerr.MessageTooLarge)
		r.expectSources(ofBroker("1"), "num.partitions", "4 broker:num.partitions=4 cluster:num.partitions=3 static:num.partitions=2")
	}
}

// The directory has the brokers' properties in its snapshot, and the topic's in a command after that.
func TestGoldenPropertiesAreInForce(t *testing.T) {
	if *newGolden != "" {
		r := start(t)
		r.create("t")
		r.alter(ofCluster, "log.roll.ms=3000")
		r.alter(ofBroker("1"), "log.roll.ms=2000")
		r = r.restart()
		r.alter(ofTopic("t"), "segment.ms=1000")
		must(t, os.CopyFS("testdata/properties-"+*newGolden, os.DirFS(r.crashImage().DataDir)))
	}
	dirs, err := filepath.Glob("testdata/properties-*")
	must(t, err)
	equal(t, "there are golden directories", len(dirs) > 0, true)
	for _, dir := range dirs {
		config := newConfig(t)
		must(t, os.CopyFS(config.DataDir, os.DirFS(dir)))
		startWith(t, config).expectSources(ofTopic("t"), "segment.ms", "1000 topic:segment.ms=1000 broker:log.roll.ms=2000 cluster:log.roll.ms=3000")
	}
}

func TestADeletedPropertyGivesWayToThePipelineFiles(t *testing.T) {
	r := start(t, "auto.create.topics.enable=false", "log.retention.hours=1")
	r.alter(ofCluster, "auto.create.topics.enable=true", "log.retention.ms=5000")
	expectCode(t, "auto-creation", r.describe("t", true).ErrorCode, nil)
	r.expectSources(ofTopic("t"), "retention.ms", "5000 cluster:log.retention.ms=5000 static:log.retention.hours=1")
	expectCode(t, "replacing them with none", replaced(r.ask(replaceRequest(ofCluster))), nil)
	expectCode(t, "auto-creation", r.describe("u", true).ErrorCode, kerr.UnknownTopicOrPartition)
	r.expectSources(ofTopic("t"), "retention.ms", "3600000 static:log.retention.hours=1")
}

func TestSegmentsAndRetentionFollowAChange(t *testing.T) {
	r := start(t, "log.retention.check.interval.ms=10")
	r.create("t")
	r.produce("t", batch(padded("a", 1000)))
	r.alter(ofTopic("t"), "segment.bytes=1024")
	r.produce("t", batch(padded("b", 1000)))
	equal(t, "the segments", len(files(t, r.config, "topics/t.*/0/0*")), 2)
	r.alter(ofCluster, "log.retention.bytes=1000")
	eventually(t, "the first segment to go", func() bool { return r.lookUp("t", earliest).Offset == 1 })
	r.alter(ofTopic("t"), "retention.ms=1")
	eventually(t, "the second segment to go", func() bool { return r.lookUp("t", earliest).Offset == 2 })
}

func TestCompactionFollowsAChange(t *testing.T) {
	r := start(t, "log.cleaner.backoff.ms=3600000", "log.cleanup.policy=compact")
	r.create("t", "segment.bytes=1024")
	r.alter(ofTopic("t"), "cleanup.policy+=compact")
	r.expectSources(ofTopic("t"), "cleanup.policy", "compact topic:cleanup.policy=compact static:log.cleanup.policy=compact")
	r.alter(ofTopic("t"), "cleanup.policy=delete")
	for range 3 {
		r.produce("t", batch(padded("a", 1000)))
	}
	r.alter(ofTopic("t"), "-cleanup.policy")
	r.alter(ofCluster, "log.cleaner.backoff.ms=10")
	eventually(t, "a pass", func() bool { return r.log.has("compacted the log") })
}

func TestTheOffsetsTopicCannotLoseItsPolicyByOversight(t *testing.T) {
	r, offsets := start(t, "offsets.topic.num.partitions=1"), ofTopic("__consumer_offsets")
	r.ask(&kmsg.FindCoordinatorRequest{CoordinatorKey: "group"})
	expectCode(t, "replacing all", replaced(r.ask(replaceRequest(offsets, "segment.ms=60000"))), kerr.InvalidConfig)
	r.alter(offsets, "segment.ms=60000")
}

func TestARefusedPropertySaysWhatToDo(t *testing.T) {
	r := start(t)
	many := make([]string, 101)
	for i := range many {
		many[i] = fmt.Sprintf("rsm.config.%d=1", i)
	}
	for want, edits := range map[string][]string{
		"set it under config in the broker block":                          {"replica.lag.time.max.ms=5000"},
		"set log.retention.ms":                                             {"log.retention.hours=1"},
		"set listen in the broker block":                                   {"listeners=x"},
		`did you mean "num.partitions"?`:                                   {"num.partition=1"},
		"or for all brokers (--entity-default)":                            {"unclean.leader.election.enable=true"},
		"ssl.keystore.location has its own spelling here: add a tls block": {"ssl.keystore.location=x"},
		"at most 100 properties":                                           many,
		"is longer than 1024 bytes":                                        {"zookeeper.connect=" + strings.Repeat("x", 1025)},
	} {
		if got := r.tryAlter(ofBroker("1"), edits...); got.ErrorCode == 0 || !strings.Contains(*got.ErrorMessage, want) {
			t.Errorf("%.40v is answered with code %d, and not with %q", edits, got.ErrorCode, want)
		}
	}
}

func TestAPropertyWithoutEffectIsKeptWithAWarning(t *testing.T) {
	r := start(t, "zookeeper.ssl.keystore.password=hunter2")
	r.alter(ofCluster, "num.io.threads=16", "compression.type=lz4", "password.encoder.secret=hunter2")
	equal(t, "the warnings", r.log.has("num.io.threads has no effect: the broker sizes") && r.log.has("compression.type=lz4 has no effect"), true)
	equal(t, "the documentation", strings.HasPrefix(*r.property(ofBroker("1"), "num.io.threads").Documentation, "No effect: "), true)
	for _, name := range []string{"zookeeper.ssl.keystore.password", "password.encoder.secret"} {
		p := r.property(ofBroker("1"), name)
		equal(t, name+" is hidden", p.IsSensitive && p.Value == nil && p.ConfigSynonyms[0].Value == nil && !r.log.has("hunter2"), true)
	}
}

func TestAChangeOnAnyBrokerReachesThoseThatItIsFor(t *testing.T) {
	c := startCluster(t, 3)
	c.createOn("t", []int32{2, 3, 1})
	c.running[1].alter(ofCluster, "default.replication.factor=2", "num.partitions=2")
	c.running[1].alter(ofBroker("3"), "num.partitions=5")
	c.running[3].alter(ofTopic("t"), "max.message.bytes=100")
	for id, want := range map[int32]int{1: 2, 2: 2, 3: 5} {
		c.running[id].awaitSources(ofTopic("t"), "max.message.bytes", "100 topic:max.message.bytes=100")
		created := c.running[id].tryCreate(newTopic(fmt.Sprint("by", id), -1))
		equal(t, "the partitions and copies", [2]int{int(created.NumPartitions), int(created.ReplicationFactor)}, [2]int{want, 2})
	}
	expectCode(t, "a large batch", c.running[2].tryProduce("t", batch(padded("a", 200))).ErrorCode, kerr.MessageTooLarge)
}

func TestConcurrentChangesAreAllKept(t *testing.T) {
	const name, each = "follower.replication.throttled.replicas", 10
	c := startCluster(t, 3)
	c.createOn("t", []int32{1})
	request := func(id int32, i int) kmsg.Request {
		return incrementalRequest(ofTopic("t"), fmt.Sprintf("%s+=%d:%d", name, i, id))
	}
	for i := range each {
		for id, r := range c.running {
			r.send(request(id, i))
		}
		for id, r := range c.running {
			expectCode(t, "a change", altered(r.receive(request(id, i))).ErrorCode, nil)
		}
	}
	eventually(t, "every item", func() bool { return strings.Count(*c.any().property(ofTopic("t"), name).Value, ":") == 3*each })
}

func TestTheMinimumISRAndUncleanElectionsChangeForLeadersAndControllerAlike(t *testing.T) {
	c := startCluster(t, 3, "min.insync.replicas=1")
	c.createOn("t", []int32{1, 2})
	c.any().alter(ofCluster, "min.insync.replicas=2")
	c.stop(2)
	leader := c.await("t", 1, 1)
	expectCode(t, "acks=all below the cluster's minimum", leader.tryProduce("t", batch("a")).ErrorCode, kerr.NotEnoughReplicas)
	leader.alter(ofTopic("t"), "min.insync.replicas=1")
	leader.produce("t", batch("a"))

	c.stop(1)
	c.start(2)
	c.await("t", -1)
	c.any().alter(ofCluster, "unclean.leader.election.enable=true")
	c.await("t", 2, 2)
	c.any().expectSources(ofBroker("2"), "min.insync.replicas", "2 cluster:min.insync.replicas=2 static:min.insync.replicas=1")
}
