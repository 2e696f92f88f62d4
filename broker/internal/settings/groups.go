package settings

import "math"

// Groups holds the values in force for consumer groups and their offsets.
type Groups struct {
	InitialDelayMs   int64
	MinSessionMs     int64
	MaxSessionMs     int64
	MaxSize          int64
	MaxMetadataBytes int64
	RetentionMinutes int64
	RetentionCheckMs int64
	CommitTimeoutMs  int64
	Partitions       int64
	Copies           int64
	SegmentBytes     int64
}

var groupProperties = []property[Broker]{
	{
		name: "group.initial.rebalance.delay.ms", standard: "0",
		doc:  "How long an empty group waits for further members before it assigns partitions.",
		kind: integer(0, math.MaxInt32, func(b *Broker) *int64 { return &b.Groups.InitialDelayMs }),
	}, {
		name: "group.max.session.timeout.ms", standard: "1800000",
		doc:  "The longest session timeout that a member may ask for.",
		kind: integer(1, math.MaxInt32, func(b *Broker) *int64 { return &b.Groups.MaxSessionMs }),
	}, {
		name: "group.max.size", standard: "10000",
		doc:  "The members that one group may have.",
		kind: integer(1, math.MaxInt32, func(b *Broker) *int64 { return &b.Groups.MaxSize }),
	}, {
		name: "group.min.session.timeout.ms", standard: "6000",
		doc:  "The shortest session timeout that a member may ask for.",
		kind: integer(1, math.MaxInt32, func(b *Broker) *int64 { return &b.Groups.MinSessionMs }),
	}, {
		name: "offset.metadata.max.bytes", standard: "4096",
		doc:  "The longest note that may be committed with an offset.",
		kind: integer(0, math.MaxInt16, func(b *Broker) *int64 { return &b.Groups.MaxMetadataBytes }),
	}, {
		name: "offsets.commit.timeout.ms", standard: "5000",
		doc:  "How long a commit waits for the replicas.",
		kind: integer(1, math.MaxInt32, func(b *Broker) *int64 { return &b.Groups.CommitTimeoutMs }),
	}, {
		name: "offsets.retention.check.interval.ms", standard: "600000",
		doc:  "How often offsets expire.",
		kind: integer(1, math.MaxInt32, func(b *Broker) *int64 { return &b.Groups.RetentionCheckMs }),
	}, {
		name: "offsets.retention.minutes", standard: "10080",
		doc:  "How long offsets are kept once nobody consumes their topic in the group.",
		kind: integer(1, math.MaxInt32, func(b *Broker) *int64 { return &b.Groups.RetentionMinutes }),
	}, {
		name: "offsets.topic.num.partitions", standard: "50",
		doc:  "The partitions with which __consumer_offsets is created.",
		kind: integer(1, MaxPartitions, func(b *Broker) *int64 { return &b.Groups.Partitions }),
	}, {
		name: "offsets.topic.replication.factor", standard: "3",
		doc:  "The copies of __consumer_offsets, or as many as there are brokers. It is raised as the cluster grows.",
		kind: integer(1, math.MaxInt16, func(b *Broker) *int64 { return &b.Groups.Copies }),
	}, {
		name: "offsets.topic.segment.bytes", standard: "104857600",
		doc:  "The segment size with which __consumer_offsets is created.",
		kind: integer(1024, math.MaxInt32, func(b *Broker) *int64 { return &b.Groups.SegmentBytes }),
	},
}
