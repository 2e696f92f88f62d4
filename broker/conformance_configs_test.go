package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func topicPropertiesChange(t *testing.T, c *conn, topic string) {
	of, large := ofTopic(topic), batch(padded("a", 20_000))
	trial := incrementalRequest(of, "segment.ms=1000000")
	trial.ValidateOnly = true
	expectCode(t, "a trial", altered(c.ask(trial)).ErrorCode, nil)
	expectCode(t, "a large batch", c.tryProduce(topic, large).ErrorCode, kerr.MessageTooLarge)

	c.alter(of, "-max.message.bytes", "message.timestamp.type=LogAppendTime", "retention.ms= 5000000 ", "-never.set")
	eventually(t, "the large batch to be taken", func() bool { return c.tryProduce(topic, large).ErrorCode == 0 })
	equal(t, "the broker's time is given", c.tryProduce(topic, batch("b")).LogAppendTime > 0, true)
	c.awaitSources(of, "retention.ms", "5000000 topic:retention.ms=5000000")
	c.expectSources(of, "max.message.bytes", "1048588")
	c.expectSources(of, "segment.ms", "604800000")

	oldest := incrementalRequest(of, "retention.ms=6000000")
	oldest.Version = 0
	expectCode(t, "version 0", altered(c.ask(oldest)).ErrorCode, nil)
	c.awaitSources(of, "retention.ms", "6000000 topic:retention.ms=6000000")
	c.expectSources(of, "message.timestamp.type", "LogAppendTime topic:message.timestamp.type=LogAppendTime")
}

func alterConfigsReplaces(t *testing.T, c *conn, topic string) {
	of := ofTopic(topic)
	for version, value := range []string{"1000000", "2000000", "3000000"} {
		req := replaceRequest(of, "segment.ms="+value)
		req.Version = int16(version)
		expectCode(t, "replacing", replaced(c.ask(req)), nil)
		c.awaitSources(of, "segment.ms", value+" topic:segment.ms="+value)
	}
	trial := replaceRequest(of)
	trial.ValidateOnly = true
	expectCode(t, "a trial", replaced(c.ask(trial)), nil)
	c.expectSources(of, "max.message.bytes", "1048588")
	c.expectSources(of, "segment.ms", "3000000 topic:segment.ms=3000000")
}

func listsAreEdited(_ *testing.T, c *conn, topic string) {
	const throttled = "leader.replication.throttled.replicas"
	for _, step := range []struct{ name, edit, want string }{
		{throttled, "+=0:1", "0:1"},
		{throttled, "+=0:2,0:1,0:3", "0:1,0:2,0:3"},
		{throttled, "-=0:2,0:9", "0:1,0:3"},
		{"cleanup.policy", "+=compact", "delete,compact"},
		{"cleanup.policy", "-=delete", "compact"},
	} {
		c.alter(ofTopic(topic), step.name+step.edit)
		c.awaitSources(ofTopic(topic), step.name, step.want+" topic:"+step.name+"="+step.want)
	}
}

func nearestSourceWins(t *testing.T, c *conn, topic string) {
	of, one := ofTopic(topic), ofBroker("1")
	c.alter(ofCluster, "log.roll.ms=3000000")
	c.alter(one, "log.roll.ms=2000000", "leader.replication.throttled.rate=100")
	c.alter(of, "segment.ms=1000000")
	c.awaitSources(of, "segment.ms", "1000000 topic:segment.ms=1000000 broker:log.roll.ms=2000000 cluster:log.roll.ms=3000000")
	c.expectSources(one, "log.roll.ms", "2000000 broker:log.roll.ms=2000000 cluster:log.roll.ms=3000000")
	c.expectSources(one, "leader.replication.throttled.rate", "100 broker:leader.replication.throttled.rate=100")
	c.expectSources(ofCluster, "log.roll.ms", "3000000 cluster:log.roll.ms=3000000")
	c.expectSources(ofCluster, "log.retention.ms", "none")
	for name, want := range map[string]bool{"log.roll.ms": false, "message.max.bytes": false, "log.dirs": true, "node.id": true} {
		equal(t, name+" is read-only", c.property(one, name).ReadOnly, want)
	}

	c.alter(of, "-segment.ms")
	c.alter(one, "-log.roll.ms", "-leader.replication.throttled.rate")
	c.awaitSources(of, "segment.ms", "3000000 cluster:log.roll.ms=3000000")
	c.alter(ofCluster, "-log.roll.ms")
	c.awaitSources(of, "segment.ms", "604800000")
}

func badChangesAreRefused(t *testing.T, c *conn, topic string) {
	of, one := ofTopic(topic), ofBroker("1")
	for name, test := range map[string]struct {
		of    resource
		edits []string
		want  *kerr.Error
	}{
		"an unknown name":          {of, []string{"segment.ms=1000000", "retention.msec=1"}, kerr.InvalidConfig},
		"a broker's name":          {of, []string{"log.retention.ms=1"}, kerr.InvalidConfig},
		"a bad value":              {of, []string{"retention.ms=soon"}, kerr.InvalidConfig},
		"an empty value":           {of, []string{"retention.ms="}, kerr.InvalidConfig},
		"an unknown codec":         {of, []string{"compression.type=zip"}, kerr.InvalidConfig},
		"a null":                   {of, []string{"retention.ms"}, kerr.InvalidRequest},
		"a name twice":             {of, []string{"retention.ms=1", "retention.ms=2"}, kerr.InvalidRequest},
		"an unknown topic":         {ofTopic("unknown"), []string{"retention.ms=1"}, kerr.UnknownTopicOrPartition},
		"no topic":                 {ofTopic(""), []string{"retention.ms=1"}, kerr.InvalidRequest},
		"a bad topic":              {ofTopic("a b"), []string{"retention.ms=1"}, kerr.InvalidTopicException},
		"an unknown resource type": {resource{3, "x"}, []string{"a=1"}, kerr.InvalidRequest},
		"an unknown broker":        {ofBroker("9"), []string{"log.retention.ms=1"}, kerr.InvalidRequest},
		"no broker's id":           {ofBroker("x"), []string{"log.retention.ms=1"}, kerr.InvalidRequest},
		"a broker's bad value":     {one, []string{"message.max.bytes=-5"}, kerr.InvalidRequest},
		"the cluster's bad value":  {ofCluster, []string{"log.retention.ms=soon"}, kerr.InvalidRequest},
		"what needs a restart":     {one, []string{"log.dirs=/x"}, kerr.InvalidRequest},
		"a coarser unit":           {ofCluster, []string{"log.retention.hours=1"}, kerr.InvalidRequest},
		"another id":               {one, []string{"node.id=4"}, kerr.InvalidRequest},
		"one broker's minimum ISR": {one, []string{"min.insync.replicas=1"}, kerr.InvalidConfig},
	} {
		expectCode(t, name, c.tryAlter(test.of, test.edits...).ErrorCode, test.want)
		expectCode(t, name+", with AlterConfigs", replaced(c.ask(replaceRequest(test.of, test.edits...))), test.want)
	}
	expectCode(t, "appending to a number", c.tryAlter(of, "retention.ms+=1").ErrorCode, kerr.InvalidConfig)
	expectCode(t, "subtracting from a broker's number", c.tryAlter(one, "log.retention.ms-=1").ErrorCode, kerr.InvalidConfig)
	expectCode(t, "appending a bad item", c.tryAlter(of, "cleanup.policy+=x").ErrorCode, kerr.InvalidConfig)
	unknown := incrementalRequest(one, "log.retention.ms=1")
	unknown.Resources[0].Configs[0].Op = 9
	expectCode(t, "an unknown operation", altered(c.ask(unknown)).ErrorCode, kerr.InvalidRequest)
	twice := incrementalRequest(of, "segment.ms=1000000")
	twice.Resources = append(twice.Resources, twice.Resources[0])
	expectCode(t, "a resource twice", c.ask(twice).(*kmsg.IncrementalAlterConfigsResponse).Resources[1].ErrorCode, kerr.InvalidRequest)
	c.expectSources(of, "segment.ms", "604800000")
	c.expectSources(of, "max.message.bytes", "10000 topic:max.message.bytes=10000")
}
