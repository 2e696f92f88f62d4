package settings

// inertOnBroker covers Apache Kafka 4.4, and the names that it has dropped since 0.8.
var inertOnBroker = []group{
	names("the broker sizes its threads, queues and buffers by itself", `
		num.io.threads num.network.threads background.threads queued.max.requests num.recovery.threads.per.data.dir
		socket.send.buffer.bytes socket.receive.buffer.bytes socket.listen.backlog.size num.replica.alter.log.dirs.threads
		delete.records.purgatory.purge.interval.requests fetch.purgatory.purge.interval.requests
		producer.purgatory.purge.interval.requests max.request.partition.size.limit`),
	names("the broker has its own controller and needs no ZooKeeper", `
		zookeeper.connect zookeeper.connection.timeout.ms zookeeper.session.timeout.ms zookeeper.sync.time.ms zookeeper.set.acl
		zookeeper.max.in.flight.requests zookeeper.clientCnxnSocket zookeeper.metadata.migration.enable
		zookeeper.metadata.migration.min.batch.size zookeeper.ssl.* broker.id.generation.enable reserved.broker.max.id
		controller.message.queue.size password.encoder.secret password.encoder.old.secret password.encoder.cipher.algorithm
		password.encoder.iterations password.encoder.key.length password.encoder.keyfactory.algorithm`),
	names("the broker has its own controller, which the cluster block sets up", `
		process.roles controller.listener.names controller.socket.timeout.ms broker.heartbeat.interval.ms
		initial.broker.registration.timeout.ms server.max.startup.time.ms controller.performance.always.log.threshold.ms
		controller.performance.sample.period.ms controller.quorum.append.linger.ms controller.quorum.auto.join.enable
		controller.quorum.bootstrap.servers controller.quorum.election.backoff.max.ms controller.quorum.election.timeout.ms
		controller.quorum.fetch.max.bytes controller.quorum.fetch.snapshot.max.bytes controller.quorum.fetch.timeout.ms
		controller.quorum.request.timeout.ms controller.quorum.retry.backoff.ms controller.quorum.voters
		internal.metadata.delete.delay.millis internal.metadata.log.segment.bytes internal.metadata.max.batch.size.in.bytes
		metadata.log.max.record.bytes.between.snapshots metadata.log.max.snapshot.interval.ms metadata.log.segment.bytes
		metadata.log.segment.ms metadata.max.idle.interval.ms metadata.max.retention.bytes metadata.max.retention.ms`),
	names("each listener has its own tls and sasl blocks, and brokers talk on the cluster port", `
		listener.security.protocol.map inter.broker.listener.name control.plane.listener.name early.start.listeners`),
	names("a failed login waits 100 ms, a login lasts as long as its connection, and there are no delegation tokens", `
		connection.failed.authentication.delay.ms connections.max.reauth.ms delegation.token.master.key
		delegation.token.expiry.check.interval.ms delegation.token.expiry.time.ms delegation.token.max.lifetime.ms
		delegation.token.secret.key`),
	names("brokers size and time their requests to each other by themselves", `
		num.replica.fetchers replica.fetch.backoff.ms replica.fetch.max.bytes replica.fetch.min.bytes
		replica.fetch.response.max.bytes replica.fetch.wait.max.ms replica.socket.receive.buffer.bytes replica.socket.timeout.ms
		request.timeout.ms socket.connection.setup.timeout.max.ms socket.connection.setup.timeout.ms`),
	names("a follower is in sync by time alone: replica.lag.time.max.ms", "replica.lag.max.messages"),
	names("consumers fetch from the leader", "replica.selector.class"),
	names("the high watermark is saved with each fsync", "replica.high.watermark.checkpoint.interval.ms"),
	names(becauseFullSpeed, `
		leader.replication.throttled.rate follower.replication.throttled.rate replica.alter.log.dirs.io.max.bytes.per.second
		alter.log.dirs.replication.quota.window.num alter.log.dirs.replication.quota.window.size.seconds
		replication.quota.window.num replication.quota.window.size.seconds`),
	names("this broker has no quotas", `
		quota.producer.default quota.consumer.default client.quota.callback.class controller.quota.window.num
		controller.quota.window.size.seconds quota.window.num quota.window.size.seconds`),
	names("every partition returns to its preferred leader", "leader.imbalance.per.broker.percentage"),
	names("an unclean election that is allowed is held at once", "unclean.leader.election.interval.ms"),
	names("a broker that is stopped always hands its partitions over", `
		controlled.shutdown.enable controlled.shutdown.max.retries controlled.shutdown.retry.backoff.ms`),
	names("the broker chooses among its disks, and leaves a failed one, by itself", `
		cordoned.log.dirs log.dir.failure.timeout.ms`),
	names("brokers agree on their protocol and its features by themselves", `
		inter.broker.protocol.version eligible.leader.replicas.enable unstable.api.versions.enable
		unstable.feature.versions.enable`),
	names(becauseClassic, `
		group.coordinator.rebalance.protocols group.coordinator.new.enable group.share.enable group.share.max.groups
		group.share.record.lock.partition.limit errors.deadletterqueue.auto.create.topics.enable
		errors.deadletterqueue.topic.name.prefix group.consumer.assignment.interval.ms group.consumer.assignor.offload.enable
		group.consumer.assignors group.consumer.heartbeat.interval.ms group.consumer.max.assignment.interval.ms
		group.consumer.max.heartbeat.interval.ms group.consumer.max.session.timeout.ms group.consumer.max.size
		group.consumer.migration.policy group.consumer.min.assignment.interval.ms group.consumer.min.heartbeat.interval.ms
		group.consumer.min.session.timeout.ms group.consumer.regex.refresh.interval.ms group.consumer.session.timeout.ms
		group.share.assignment.interval.ms group.share.assignor.offload.enable group.share.assignors
		group.share.delivery.count.limit group.share.dlq.manager.class.name group.share.heartbeat.interval.ms
		group.share.initialize.retry.interval.ms group.share.max.assignment.interval.ms group.share.max.delivery.count.limit
		group.share.max.heartbeat.interval.ms group.share.max.partition.max.record.locks group.share.max.record.lock.duration.ms
		group.share.max.session.timeout.ms group.share.max.share.sessions group.share.max.size
		group.share.min.assignment.interval.ms group.share.min.delivery.count.limit group.share.min.heartbeat.interval.ms
		group.share.min.partition.max.record.locks group.share.min.record.lock.duration.ms group.share.min.session.timeout.ms
		group.share.partition.max.record.locks group.share.persister.class.name group.share.record.lock.duration.ms
		group.share.session.timeout.ms group.streams.acceptable.recovery.lag group.streams.assignment.interval.ms
		group.streams.assignor.offload.enable group.streams.assignors group.streams.heartbeat.interval.ms
		group.streams.initial.rebalance.delay.ms group.streams.max.assignment.interval.ms group.streams.max.heartbeat.interval.ms
		group.streams.max.session.timeout.ms group.streams.max.size group.streams.max.standby.replicas
		group.streams.max.warmup.replicas group.streams.min.assignment.interval.ms group.streams.min.heartbeat.interval.ms
		group.streams.min.session.timeout.ms group.streams.min.task.offset.interval.ms group.streams.num.standby.replicas
		group.streams.num.warmup.replicas group.streams.rack.aware.assignment.tags group.streams.session.timeout.ms
		group.streams.task.offset.interval.ms group.streams.topology.description.plugin.class share.coordinator.append.linger.ms
		share.coordinator.cached.buffer.max.bytes share.coordinator.cold.partition.snapshot.interval.ms
		share.coordinator.load.buffer.size share.coordinator.snapshot.update.records.per.snapshot
		share.coordinator.state.topic.compression.codec share.coordinator.state.topic.min.isr
		share.coordinator.state.topic.num.partitions share.coordinator.state.topic.prune.interval.ms
		share.coordinator.state.topic.replication.factor share.coordinator.state.topic.segment.bytes share.coordinator.threads
		share.coordinator.write.timeout.ms share.fetch.purgatory.purge.interval.requests`),
	names("the group coordinator batches, loads and stores offsets in its own way", `
		group.coordinator.append.linger.ms group.coordinator.background.threads group.coordinator.cached.buffer.max.bytes
		group.coordinator.threads offsets.load.buffer.size offsets.topic.compression.codec offsets.commit.required.acks`),
	names("the transaction coordinator loads its state, and waits for a transaction to end, in its own way", `
		add.partitions.to.txn.retry.backoff.max.ms add.partitions.to.txn.retry.backoff.ms transaction.state.log.load.buffer.size`),
	names("min.insync.replicas holds for the state of transactions too", "transaction.state.log.min.isr"),
	names("a transaction's first write to a partition is always checked", "transaction.partition.verification.enable"),
	names("this broker has only version 1 of the transaction protocol", "transaction.two.phase.commit.enable"),
	names("one partition is compacted at a time, at full speed", `
		log.cleaner.threads log.cleaner.io.buffer.size log.cleaner.io.buffer.load.factor log.cleaner.io.max.bytes.per.second`),
	names(becauseFsync, `
		log.flush.interval.ms log.flush.offset.checkpoint.interval.ms log.flush.scheduler.interval.ms
		log.flush.start.offset.checkpoint.interval.ms`),
	names(becauseFiles, `
		log.index.interval.bytes log.index.size.max.bytes log.preallocate log.roll.jitter.ms log.roll.jitter.hours
		log.segment.delete.delay.ms log.initial.task.delay.ms`),
	names(becauseStoredAsIs, `
		log.message.format.version log.message.downconversion.enable compression.gzip.level compression.lz4.level
		compression.zstd.level`),
	names(becauseInflation, "max.decompressed.message.bytes"),
	names(becauseTwoLimits, "log.message.timestamp.difference.max.ms"),
	names(becauseLocalOnly, `
		follower.fetch.last.tiered.offset.enable log.local.retention.bytes log.local.retention.ms log.remote.copy.lag.bytes
		log.remote.copy.lag.ms remote.fetch.max.wait.ms remote.list.offsets.request.timeout.ms
		remote.log.index.file.cache.total.size.bytes remote.log.index.file.cache.ttl.ms remote.log.manager.copier.thread.pool.size
		remote.log.manager.copy.max.bytes.per.second remote.log.manager.copy.quota.window.num
		remote.log.manager.copy.quota.window.size.seconds remote.log.manager.expiration.thread.pool.size
		remote.log.manager.fetch.max.bytes.per.second remote.log.manager.fetch.quota.window.num
		remote.log.manager.fetch.quota.window.size.seconds remote.log.manager.follower.thread.pool.size
		remote.log.manager.task.interval.ms remote.log.manager.task.retry.backoff.max.ms remote.log.manager.task.retry.backoff.ms
		remote.log.manager.task.retry.jitter remote.log.manager.thread.pool.size remote.log.metadata.custom.metadata.max.bytes
		remote.log.metadata.manager.class.name remote.log.metadata.manager.class.path remote.log.metadata.manager.impl.prefix
		remote.log.metadata.manager.listener.name remote.log.reader.max.pending.tasks remote.log.reader.threads
		remote.log.storage.manager.class.name remote.log.storage.manager.class.path remote.log.storage.manager.impl.prefix
		remote.log.storage.system.enable remote.log.metadata.topic.num.partitions remote.log.metadata.topic.replication.factor
		remote.log.metadata.topic.retention.ms remote.log.metadata.topic.min.isr`),
	names("producers expire when retention runs", "producer.id.expiration.check.interval.ms"),
	names("this broker keeps no fetch sessions", "max.incremental.fetch.session.cache.slots"),
	names("connections are limited by max.connections and max.connections.per.ip alone", `
		max.connection.creation.rate max.connections.per.ip.overrides`),
	names("this broker has none of Kafka's metrics", `
		metric.reporters auto.include.jmx.reporter metrics.jmx.include metrics.jmx.exclude metrics.jmx.whitelist
		metrics.jmx.blacklist kafka.csv.metrics.dir kafka.csv.metrics.reporter.enabled kafka.metrics.polling.interval.secs
		kafka.metrics.reporters metrics.num.samples metrics.recording.level metrics.sample.window.ms telemetry.max.bytes`),
	names("this broker loads no Java classes", `
		alter.config.policy.class.name create.topic.policy.class.name config.providers `+pluginFamilies),
}
