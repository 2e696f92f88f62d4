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

func TestMetadataCreatesATopicOnlyIfBothSidesAllowIt(t *testing.T) {
	r := start(t, "num.partitions=3")
	expectCode(t, "the client forbids it", r.describe("t", false).ErrorCode, kerr.UnknownTopicOrPartition)
	equal(t, "the partitions", len(r.describe("t", true).Partitions), 3)
	expectCode(t, "an internal name", r.describe("__transaction_state", true).ErrorCode, kerr.InvalidTopicException)
	expectCode(t, "the broker forbids it", start(t, "auto.create.topics.enable=false").describe("t", true).ErrorCode, kerr.UnknownTopicOrPartition)
}

func TestMetadataTellsAllTopicsFromNone(t *testing.T) {
	r := start(t)
	r.create("t")
	topics := func(version int16, asked []kmsg.MetadataRequestTopic) []kmsg.MetadataResponseTopic {
		return r.ask(&kmsg.MetadataRequest{Version: version, Topics: asked}).(*kmsg.MetadataResponse).Topics
	}
	equal(t, "an empty list in version 0", len(topics(0, []kmsg.MetadataRequestTopic{})), 1)
	equal(t, "an empty list in version 1", len(topics(1, []kmsg.MetadataRequestTopic{})), 0)
	equal(t, "null in version 1", len(topics(1, nil)), 1)
	byID := topics(12, []kmsg.MetadataRequestTopic{{TopicID: r.describe("t", false).TopicID}, {TopicID: [16]byte{1}}})
	equal(t, "the topic found by its id", *byID[0].Topic, "t")
	expectCode(t, "an unknown id", byID[1].ErrorCode, kerr.UnknownTopicID)
	for _, refused := range topics(11, []kmsg.MetadataRequestTopic{{TopicID: byID[0].TopicID}, {Topic: new("t")}}) {
		expectCode(t, "a request with an id in version 11", refused.ErrorCode, kerr.InvalidRequest)
	}
}

func TestADeletedTopicLeavesNothingToItsSuccessor(t *testing.T) {
	name := strings.Repeat("n", 249)
	r := start(t)
	r.create(name)
	r.produce(name, batch("old").From(1, 0, 0))
	beforeDeletion := r.crashImage()
	byID := &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: r.describe(name, false).TopicID}}}
	equal(t, "the name deleted", *r.ask(byID).(*kmsg.DeleteTopicsResponse).Topics[0].Topic, name)
	eventually(t, "the files to go", func() bool { return len(files(t, r.config, "topics/*.*-*")) == 0 })
	r.create(name)
	r.produce(name, batch("new").From(1, 0, 0))
	must(t, r.broker.Close())

	// A crash brings the old files back.
	must(t, os.Remove(files(t, beforeDeletion, "topics/disk.json")[0]))
	must(t, os.CopyFS(filepath.Join(r.config.DataDir, "topics"), os.DirFS(filepath.Join(beforeDeletion.DataDir, "topics"))))
	r = r.restart()
	r.expectLog(name, "0:new")
	eventually(t, "the old files to go again", func() bool { return len(files(t, r.config, "topics/*.*-*")) == 1 })
}

func TestFilesOfAnUnknownTopicAreKept(t *testing.T) {
	config := newConfig(t)
	must(t, startWith(t, config).broker.Close())
	must(t, os.Mkdir(filepath.Join(config.DataDir, "topics", "t.6ba7b810-9dad-11d1-80b4-00c04fd430c8"), 0o700))
	r := startWith(t, config)
	eventually(t, "a warning", func() bool { return r.log.has("belongs to no topic") })
	equal(t, "the folders kept", len(files(t, config, "topics/*.*-*")), 1)
}

func TestDeletionCanBeForbidden(t *testing.T) {
	r := start(t, "delete.topic.enable=false")
	r.create("t")
	expectCode(t, "deleting", r.tryDelete("t"), kerr.TopicDeletionDisabled)
	expectCode(t, "describing", r.describe("t", false).ErrorCode, nil)
}

func TestDescribeConfigsNamesEachValuesSource(t *testing.T) {
	r := start(t, "log.retention.hours=2")
	r.create("t", "segment.ms=5000", "min.cleanable.dirty.ratio=0.1")
	r = r.restart()
	const topic, broker = kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker
	describe := func(kind kmsg.ConfigResourceType, resource string, names ...string) kmsg.DescribeConfigsResponseResource {
		req := &kmsg.DescribeConfigsRequest{Version: 4, IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kind, ResourceName: resource, ConfigNames: names},
		}}
		return r.ask(req).(*kmsg.DescribeConfigsResponse).Resources[0]
	}
	for want, got := range map[string]kmsg.DescribeConfigsResponseResource{
		"5000 DYNAMIC_TOPIC_CONFIG segment.ms":             describe(topic, "t", "segment.ms"),
		"7200000 STATIC_BROKER_CONFIG log.retention.hours": describe(topic, "t", "retention.ms"),
		"delete DEFAULT_CONFIG log.cleanup.policy":         describe(topic, "t"),
		"1 DEFAULT_CONFIG num.partitions":                  describe(broker, "1", "num.partitions"),
		"1 STATIC_BROKER_CONFIG broker.id":                 describe(broker, "1", "broker.id"),
	} {
		c := got.Configs[0]
		equal(t, c.Name, fmt.Sprint(*c.Value, " ", c.Source, " ", c.ConfigSynonyms[0].Name), want)
	}
	expectCode(t, "an unknown topic", describe(topic, "unknown").ErrorCode, kerr.UnknownTopicOrPartition)
	expectCode(t, "another broker", describe(broker, "2").ErrorCode, kerr.InvalidRequest)
}

func TestWhatIsNotServedIsRefusedPlainly(t *testing.T) {
	r := start(t)
	r.create("t")
	expectCode(t, "an unknown policy", r.tryCreate(newTopic("c", 1, "cleanup.policy=compact,shred")).ErrorCode, kerr.InvalidConfig)
	find := &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorType: 2, CoordinatorKeys: []string{"id"}}
	expectCode(t, "a share group's coordinator", r.ask(find).(*kmsg.FindCoordinatorResponse).Coordinators[0].ErrorCode, kerr.InvalidRequest)
}
