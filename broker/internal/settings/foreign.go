package settings

import (
	"slices"
	"strings"
)

// group is a set of Kafka's properties that this broker does not act on, with what to tell the user.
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
}

// securityPrefixes begin the names that would leave a broker open if they were only warned about.
var securityPrefixes = []string{
	"sasl.", "ssl.", "security.", "authorizer.", "listener.name.", "super.users", "allow.everyone.", "principal.builder.",
}

const (
	becauseFsync       = "every append is followed by an fsync"
	becauseFiles       = "the broker lays out its files and indexes by itself"
	becauseStoredAsIs  = "batches are stored as they came, in record format 2"
	becauseLocalOnly   = "this broker has no tiered storage"
	becauseSelfManaged = "the broker sizes its threads and socket buffers by itself"
)

var inertOnBroker = []group{
	names(becauseSelfManaged, `num.io.threads num.network.threads background.threads queued.max.requests
		num.recovery.threads.per.data.dir socket.send.buffer.bytes socket.receive.buffer.bytes socket.listen.backlog.size`),
	names("the broker has its own controller and needs no ZooKeeper", `zookeeper.connect zookeeper.connection.timeout.ms
		zookeeper.session.timeout.ms zookeeper.sync.time.ms zookeeper.set.acl process.roles controller.quorum.voters
		controller.quorum.bootstrap.servers controller.listener.names broker.id.generation.enable reserved.broker.max.id
		broker.heartbeat.interval.ms`),
	names("the broker has one plaintext listener", "listener.security.protocol.map inter.broker.listener.name"),
	names("followers size their fetches by themselves", `num.replica.fetchers replica.fetch.max.bytes replica.fetch.min.bytes
		replica.fetch.wait.max.ms replica.socket.timeout.ms replica.socket.receive.buffer.bytes`),
	names("a follower is in sync by time alone: replica.lag.time.max.ms", "replica.lag.max.messages"),
	names("the high watermark is saved with each fsync", "replica.high.watermark.checkpoint.interval.ms"),
	names("every partition returns to its preferred leader", "leader.imbalance.per.broker.percentage"),
	names("a broker that is stopped always hands its partitions over", "controlled.shutdown.enable"),
	names("brokers agree on their protocol's version by themselves", "inter.broker.protocol.version"),
	names("this broker has only the classic group protocol", `group.coordinator.rebalance.protocols
		share.coordinator.state.topic.replication.factor share.coordinator.state.topic.min.isr`),
	names("this broker has no transactions", `transaction.max.timeout.ms transactional.id.expiration.ms
		transaction.state.log.replication.factor transaction.state.log.min.isr transaction.state.log.num.partitions`),
	names("one partition is compacted at a time, at full speed", `log.cleaner.threads log.cleaner.io.buffer.size
		log.cleaner.io.buffer.load.factor log.cleaner.io.max.bytes.per.second`),
	names(becauseFsync, "log.flush.interval.ms log.flush.scheduler.interval.ms log.flush.offset.checkpoint.interval.ms"),
	names(becauseFiles, `log.index.interval.bytes log.index.size.max.bytes log.preallocate log.roll.jitter.ms
		log.roll.jitter.hours log.segment.delete.delay.ms log.initial.task.delay.ms`),
	names(becauseStoredAsIs, "log.message.format.version log.message.downconversion.enable"),
	names("producers expire when retention runs", "producer.id.expiration.check.interval.ms"),
	names("this broker keeps no fetch sessions", "max.incremental.fetch.session.cache.slots"),
	names("connections are limited by max.connections alone", "max.connections.per.ip max.connections.per.ip.overrides"),
	names("this broker loads no Java classes", "metric.reporters kafka.metrics.reporters"),
}

var inertOnTopic = []group{
	names("replication is not throttled", "leader.replication.throttled.replicas follower.replication.throttled.replicas"),
	names(becauseFsync, "flush.ms"),
	names(becauseFiles, "index.interval.bytes segment.index.bytes segment.jitter.ms preallocate file.delete.delay.ms"),
	names(becauseStoredAsIs, `message.format.version message.downconversion.enable compression.gzip.level
		compression.lz4.level compression.zstd.level`),
	names(becauseLocalOnly, "local.retention.ms local.retention.bytes remote.storage.enable"),
}

func adviceFor(groups []group, name string) (string, bool) {
	for _, g := range groups {
		if slices.Contains(g.names, name) {
			return g.advice, true
		}
	}
	return "", false
}
