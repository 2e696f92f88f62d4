# Imported from a Kafka broker's properties. Line numbers are those of the original.

# line 4: num.network.threads = 3: the broker sizes its threads, queues and buffers by itself
# WARNING: line 6: log.dirs = /disk1/kafka,/disk2/kafka/: Kafka's folders are neither read nor written, so the
#   broker starts without topics, offsets, users or ACLs. Its own are beside them; see that those are on the disks
#   that you mean
# line 9: transaction.state.log.min.isr = 1: min.insync.replicas holds for the state of transactions too
# WARNING: line 12: zookeeper.connect = zk1:2181,zk2:2181/kafka: there is no ZooKeeper, and this file does not name
#   the other brokers, so this one runs alone; for a cluster, add the block that docs/cluster.md shows
# line 13: zookeeper.connection.timeout.ms = 6000: the broker has its own controller and needs no ZooKeeper
broker {
  id        = 0
  listen    = ":9092"
  advertise = "kafka1.example.com:9092"
  config = {
    "log.dirs"                         = "/disk1/kafka-millrace,/disk2/kafka-millrace"
    "socket.request.max.bytes"         = 104857600
    "num.partitions"                   = 3
    "offsets.topic.replication.factor" = 1
    "log.retention.hours"              = 168
    "log.cleanup.policy"               = "delete"
    "delete.topic.enable"              = true
  }
}
