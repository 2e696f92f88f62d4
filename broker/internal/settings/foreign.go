package settings

import (
	"slices"
	"strings"
)

// group is a set of Kafka's properties that this broker does not act on, with what to tell the user.
// A name that ends in * stands for all that begin so. docs/properties.md lists every group.
type group struct {
	advice string
	names  []string
}

func names(advice, list string) group { return group{advice, strings.Fields(list)} }

// respelled are set another way here, and are refused so that nobody relies on them.
var respelled = []group{
	names("set id in the broker block", "broker.id node.id"),
	names("set listen in the broker block", "listeners port host.name"),
	names("set advertise in the broker block", "advertised.listeners advertised.host.name advertised.port"),
	names("set data_dir at the top of the pipeline file", "metadata.log.dir"),
	names("set log.dirs", "log.dir"),
	names("add a sasl block to the broker block", "sasl.*"),
	names("add a tls block to the broker block", "ssl.* principal.builder.*"),
	names("add a listener block to the broker block", "listener.name.*"),
	names("add tls and sasl blocks for clients, and set secret in the cluster block for brokers", "security.*"),
	names("add an acl block to the broker block", "authorizer.*"),
	names("set super_users in the acl block", "super.users"),
	names("set allow_if_no_acl in the acl block", "allow.everyone.*"),
}

// throttledReplicas ends the names of the two lists that kafka-reassign-partitions.sh sets on a topic.
const throttledReplicas = ".replication.throttled.replicas"

// pluginFamilies are the names that Kafka hands to Java classes unread. Their values may be credentials.
const pluginFamilies = "config.providers.* rlmm.config.* rsm.config.* remote.log.metadata.common.client.* " +
	"remote.log.metadata.consumer.* remote.log.metadata.producer.*"

const (
	becauseFsync      = "every append is followed by an fsync"
	becauseFiles      = "the broker lays out its files and indexes by itself"
	becauseStoredAsIs = "batches are stored as they came, in record format 2"
	becauseLocalOnly  = "this broker has no tiered storage"
	becauseFullSpeed  = "replication is not throttled"
	becauseInflation  = "a batch may hold 64 MiB once decompressed"
	becauseClassic    = "this broker has only the classic group protocol"
	becauseTwoLimits  = "timestamps have two limits, whose names end in before.max.ms and after.max.ms"
)

var inertOnTopic = []group{
	names(becauseFullSpeed, "leader"+throttledReplicas+" follower"+throttledReplicas),
	names(becauseFsync, "flush.ms"),
	names(becauseFiles, `index.interval.bytes segment.index.bytes segment.jitter.ms preallocate file.delete.delay.ms
		internal.segment.bytes`),
	names(becauseStoredAsIs, `message.format.version message.downconversion.enable compression.gzip.level
		compression.lz4.level compression.zstd.level`),
	names(becauseInflation, "max.decompressed.message.bytes"),
	names(becauseTwoLimits, "message.timestamp.difference.max.ms"),
	names(becauseClassic, "errors.deadletterqueue.group.enable"),
	names(becauseLocalOnly, `local.retention.ms local.retention.bytes remote.storage.enable remote.copy.lag.bytes
		remote.copy.lag.ms remote.log.copy.disable remote.log.delete.on.disable`),
}

func adviceFor(groups []group, name string) (string, bool) {
	matches := func(listed string) bool {
		prefix, family := strings.CutSuffix(listed, "*")
		return listed == name || family && strings.HasPrefix(name, prefix)
	}
	for _, g := range groups {
		if slices.ContainsFunc(g.names, matches) {
			return g.advice, true
		}
	}
	return "", false
}
