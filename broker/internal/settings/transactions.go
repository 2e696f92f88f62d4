package settings

import "math"

// Transactions holds the values in force for the transaction coordinator.
type Transactions struct {
	MaxTimeoutMs   int64
	TimeoutCheckMs int64
	ExpirationMs   int64
	ExpiryCheckMs  int64
	Partitions     int64
	Copies         int64
	SegmentBytes   int64
}

var transactionProperties = []property[Broker]{
	{
		name: "transaction.abort.timed.out.transaction.cleanup.interval.ms", standard: "10000",
		doc:  "How often transactions that have outlasted their timeouts are aborted.",
		kind: integer(1, math.MaxInt32, func(b *Broker) *int64 { return &b.Transactions.TimeoutCheckMs }),
	}, {
		name: "transaction.max.timeout.ms", standard: "3600000",
		doc:  "The longest transaction timeout that a producer may ask for.",
		kind: integer(1, math.MaxInt32, func(b *Broker) *int64 { return &b.Transactions.MaxTimeoutMs }),
	}, {
		name: "transaction.remove.expired.transaction.cleanup.interval.ms", standard: "3600000",
		doc:  "How often transactional ids expire.",
		kind: integer(1, math.MaxInt32, func(b *Broker) *int64 { return &b.Transactions.ExpiryCheckMs }),
	}, {
		name: "transaction.state.log.num.partitions", standard: "50",
		doc:  "The partitions with which __transaction_state is created.",
		kind: integer(1, MaxPartitions, func(b *Broker) *int64 { return &b.Transactions.Partitions }),
	}, {
		name: "transaction.state.log.replication.factor", standard: "3",
		doc:  "The copies of __transaction_state, or as many as there are brokers. It is raised as the cluster grows.",
		kind: integer(1, math.MaxInt16, func(b *Broker) *int64 { return &b.Transactions.Copies }),
	}, {
		name: "transaction.state.log.segment.bytes", standard: "104857600",
		doc:  "The segment size with which __transaction_state is created.",
		kind: integer(1024, math.MaxInt32, func(b *Broker) *int64 { return &b.Transactions.SegmentBytes }),
	}, {
		name: "transactional.id.expiration.ms", standard: "604800000",
		doc:  "How long a transactional id is kept after its last transaction.",
		kind: integer(1, math.MaxInt32, func(b *Broker) *int64 { return &b.Transactions.ExpirationMs }),
	},
}
