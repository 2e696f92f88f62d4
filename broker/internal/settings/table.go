// Package settings declares the Kafka properties of brokers and topics, each once. Checking,
// typed values and DescribeConfigs all come from its tables.
package settings

import (
	"math"
	"slices"
)

// MaxPartitions is the limit on the partitions of all topics together.
const MaxPartitions = 10_000

// MaxProperties is the limit on the properties that clients give to one topic, one broker or the cluster.
const MaxProperties = 100

// LogDirs is the property that lists a broker's disks, and maxLogDirs the limit on their number.
const (
	LogDirs    = "log.dirs"
	maxLogDirs = 64
)

// The values of message.timestamp.type.
const (
	CreateTime    = "CreateTime"
	LogAppendTime = "LogAppendTime"
)

const (
	noLimit  = "9223372036854775807"
	minuteMs = 60_000
	hourMs   = 60 * minuteMs

	replicationFactor = "default.replication.factor"
	minInSyncReplicas = "min.insync.replicas"
	uncleanElection   = "unclean.leader.election.enable"
	// safeCopies is the fewest with which one broker can fail while two still take each write.
	safeCopies = 3
)

// Topic holds the values in force for one topic.
type Topic struct {
	RetentionMs          int64 // -1 for no limit
	RetentionBytes       int64 // -1 for no limit
	SegmentBytes         int64
	SegmentMs            int64
	MaxMessageBytes      int64
	TimestampType        string
	TimestampBeforeMaxMs int64
	TimestampAfterMaxMs  int64
	FlushMessages        int64
	MinInSyncReplicas    int64 // 0 if not set
	UncleanElection      bool
	Cleanup              Cleanup
}

// Broker holds the values in force for the broker, and the defaults that it gives to topics.
type Broker struct {
	NumPartitions        int64
	ReplicationFactor    int64 // 0 if not set
	AutoCreateTopics     bool
	DeleteTopics         bool
	RetentionCheckMs     int64
	ProducerExpirationMs int64
	MaxRequestBytes      int64
	QueuedRequestBytes   int64
	FetchMaxBytes        int64
	MaxConnections       int64
	MaxConnectionsPerIP  int64
	ConnectionIdleMs     int64
	Rack                 string
	LogDirs              []string
	ReplicaLagMs         int64
	SessionTimeoutMs     int64
	AutoRebalance        bool
	Groups               Groups
	Transactions         Transactions
	Cleaner              Cleaner
	RebalanceSeconds     int64

	given         map[string]string
	running       Running
	topicDefaults Topic
}

var topicProperties = slices.Concat(logProperties, cleanupProperties)

var logProperties = []property[Topic]{
	{
		name: "compression.type", standard: "producer", synonyms: []synonym{{name: "compression.type"}},
		doc:  "The codec of stored batches.",
		kind: ignoring[Topic](becauseStoredAsIs, "producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"),
	}, {
		name: "flush.messages", standard: noLimit, synonyms: []synonym{{name: "log.flush.interval.messages"}},
		doc:  "1 makes acks=1 wait for the fsync that follows every append.",
		kind: long(1, func(t *Topic) *int64 { return &t.FlushMessages }),
	}, {
		name: "max.message.bytes", standard: "1048588", synonyms: []synonym{{name: "message.max.bytes"}},
		doc:  "The largest record batch, as sent.",
		kind: integer(0, math.MaxInt32, func(t *Topic) *int64 { return &t.MaxMessageBytes }),
	}, {
		name: "message.timestamp.after.max.ms", standard: "3600000", synonyms: []synonym{{name: "log.message.timestamp.after.max.ms"}},
		doc:  "How far a producer's timestamp may lie in the future.",
		kind: long(0, func(t *Topic) *int64 { return &t.TimestampAfterMaxMs }),
	}, {
		name: "message.timestamp.before.max.ms", standard: noLimit, synonyms: []synonym{{name: "log.message.timestamp.before.max.ms"}},
		doc:  "How far a producer's timestamp may lie in the past.",
		kind: long(0, func(t *Topic) *int64 { return &t.TimestampBeforeMaxMs }),
	}, {
		name: "message.timestamp.type", standard: CreateTime, synonyms: []synonym{{name: "log.message.timestamp.type"}},
		doc:  "Whether records carry the producer's time or the broker's.",
		kind: text(func(t *Topic) *string { return &t.TimestampType }, CreateTime, LogAppendTime),
	}, {
		name: minInSyncReplicas, standard: "1", synonyms: []synonym{{name: minInSyncReplicas}},
		doc:  "The copies that acks=all needs, or all of the topic's if it has fewer. Unless set, 2 for three copies or more.",
		kind: integer(1, math.MaxInt32, func(t *Topic) *int64 { return &t.MinInSyncReplicas }),
	}, {
		name: "retention.bytes", standard: "-1", synonyms: []synonym{{name: "log.retention.bytes"}},
		doc:  "The size that a partition keeps; -1 for no limit.",
		kind: long(-1, func(t *Topic) *int64 { return &t.RetentionBytes }),
	}, {
		name: "retention.ms", standard: "604800000",
		synonyms: []synonym{{name: "log.retention.ms"}, {"log.retention.minutes", minuteMs}, {"log.retention.hours", hourMs}},
		doc:      "How long a segment is kept after its latest timestamp; -1 for ever.",
		kind:     long(-1, func(t *Topic) *int64 { return &t.RetentionMs }),
	}, {
		name: "segment.bytes", standard: "1073741824", synonyms: []synonym{{name: "log.segment.bytes"}},
		doc:  "The size at which a new segment begins.",
		kind: integer(1024, math.MaxInt32, func(t *Topic) *int64 { return &t.SegmentBytes }),
	}, {
		name: "segment.ms", standard: "604800000", synonyms: []synonym{{name: "log.roll.ms"}, {"log.roll.hours", hourMs}},
		doc:  "The age at which a new segment begins.",
		kind: long(1, func(t *Topic) *int64 { return &t.SegmentMs }),
	}, {
		name: uncleanElection, standard: "false", synonyms: []synonym{{name: uncleanElection}},
		doc:  "Whether a replica that may lack acknowledged records leads when no other can.",
		kind: boolean(func(t *Topic) *bool { return &t.UncleanElection }),
	},
}

var brokerProperties = slices.Concat(serverProperties, groupProperties, transactionProperties, cleanerProperties)

var serverProperties = []property[Broker]{
	{
		name: "auto.create.topics.enable", standard: "true", live: true,
		doc:  "Whether asking for a topic's metadata creates it.",
		kind: boolean(func(b *Broker) *bool { return &b.AutoCreateTopics }),
	}, {
		name: "auto.leader.rebalance.enable", standard: "true",
		doc:  "Whether leadership returns to the preferred replicas by itself.",
		kind: boolean(func(b *Broker) *bool { return &b.AutoRebalance }),
	}, {
		name: "broker.rack",
		doc:  "This broker's rack. A partition's replicas go on as many racks as there are.",
		kind: text(func(b *Broker) *string { return &b.Rack }),
	}, {
		name: "broker.session.timeout.ms", standard: "5000",
		doc:  "How long a broker may stay silent before others take its partitions.",
		kind: integer(1000, math.MaxInt32, func(b *Broker) *int64 { return &b.SessionTimeoutMs }),
	}, {
		name: "connections.max.idle.ms", standard: "600000",
		doc:  "How long a connection may stay silent.",
		kind: long(1, func(b *Broker) *int64 { return &b.ConnectionIdleMs }),
	}, {
		name: replicationFactor, standard: "1", live: true,
		doc:  "The copies of a topic that is created without a number. Unless set, 3, or as many as there are brokers.",
		kind: integer(1, math.MaxInt16, func(b *Broker) *int64 { return &b.ReplicationFactor }),
	}, {
		name: "delete.topic.enable", standard: "true", live: true,
		doc:  "Whether topics may be deleted.",
		kind: boolean(func(b *Broker) *bool { return &b.DeleteTopics }),
	}, {
		name: "fetch.max.bytes", standard: "57671680",
		doc:  "The most that one fetch returns, unless its first batch is larger.",
		kind: integer(1024, 1<<30, func(b *Broker) *int64 { return &b.FetchMaxBytes }),
	}, {
		name: "leader.imbalance.check.interval.seconds", standard: "300",
		doc:  "How often leadership returns to the preferred replicas.",
		kind: integer(1, math.MaxInt32, func(b *Broker) *int64 { return &b.RebalanceSeconds }),
	}, {
		name: LogDirs,
		doc:  "The folders, one for each disk, that hold this broker's partitions.",
		kind: folders(func(b *Broker) *[]string { return &b.LogDirs }),
	}, {
		name: "log.retention.check.interval.ms", standard: "300000",
		doc:  "How often retention runs.",
		kind: long(1, func(b *Broker) *int64 { return &b.RetentionCheckMs }),
	}, {
		name: "max.connections", standard: "10000",
		doc:  "The client connections that may be open at once.",
		kind: integer(1, math.MaxInt32, func(b *Broker) *int64 { return &b.MaxConnections }),
	}, {
		name: "max.connections.per.ip", standard: "5000",
		doc:  "The client connections that may be open at once from one address.",
		kind: integer(1, math.MaxInt32, func(b *Broker) *int64 { return &b.MaxConnectionsPerIP }),
	}, {
		name: "num.partitions", standard: "1", live: true,
		doc:  "The partitions of a topic that is created without a number.",
		kind: integer(1, MaxPartitions, func(b *Broker) *int64 { return &b.NumPartitions }),
	}, {
		name: "producer.id.expiration.ms", standard: "86400000", live: true,
		doc:  "How long a partition remembers a silent idempotent producer.",
		kind: integer(1, math.MaxInt32, func(b *Broker) *int64 { return &b.ProducerExpirationMs }),
	}, {
		name: "queued.max.request.bytes", standard: "67108864",
		doc:  "The memory for requests in flight; -1 for no limit.",
		kind: long(-1, func(b *Broker) *int64 { return &b.QueuedRequestBytes }),
	}, {
		name: "replica.lag.time.max.ms", standard: "30000",
		doc:  "How long a follower may stay behind its leader before it leaves the ISR.",
		kind: integer(1000, math.MaxInt32, func(b *Broker) *int64 { return &b.ReplicaLagMs }),
	}, {
		name: "socket.request.max.bytes", standard: "104857600",
		doc:  "The largest request.",
		kind: integer(1024, 1<<30, func(b *Broker) *int64 { return &b.MaxRequestBytes }),
	},
}
