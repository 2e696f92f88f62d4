# Imported from the Flume agent relay. Line numbers are those of the original.

# line 10: kafka.consumer.max.poll.records = 100: the source fetches and commits by itself
source "kafka" "in" {
  brokers     = ["edge:9092"]
  topic_regex = "logs-[[:alpha:]]+"
  group       = "relay"
  start_at    = "end"
  channels    = [channel.into, channel.through, channel.private]

  intercept "headers" {
    set = { trace = lookup(event.headers, "trace-id", null) }
  }
}

# line 13: type: the sources reach the topic through a wal channel and a sink
channel "wal" "into" {}

sink "kafka" "into" {
  channel   = channel.into
  brokers   = ["central:9092"]
  topic     = "copy"
  key       = lookup(event.headers, "key", null)
  headers   = []
  timestamp = "now"
  acks      = "all"
}

# line 17: type: the sinks get the topic's records through a source and a memory channel
# line 21: readSmallestOffset = false: start_at says where a new group begins
source "kafka" "from_topic" {
  brokers  = ["central:9092"]
  topics   = ["orders"]
  group    = "archive"
  start_at = "end"
  channels = [channel.from_read]
}

channel "memory" "from_read" {}

# line 23: type: the sources reach the topic through a wal channel and a sink
# line 23: type: the sinks get the topic's records through a source and a memory channel
channel "wal" "through" {}

sink "kafka" "through" {
  channel   = channel.through
  brokers   = ["central:9092"]
  topic     = "flume-channel"
  key       = lookup(event.headers, "key", null)
  headers   = []
  timestamp = "now"
  acks      = "all"
}

source "kafka" "through_topic" {
  brokers  = ["central:9092"]
  topics   = ["flume-channel"]
  group    = "flume"
  start_at = "beginning"
  channels = [channel.through_read]
}

channel "memory" "through_read" {}

# WARNING: line 26: type: a wal channel stands in for the topic, whose records are in Flume's Avro form: drain it
#   before stopping Flume. Others who read the topic get nothing more
# line 27: kafka.bootstrap.servers: the topic is not used
channel "wal" "private" {}

# line 31: sink.directory = /srv/orders: files are numbered, not named for a time, and are hidden until they are
#   finished
sink "file" "k1" {
  channel       = channel.from_read
  path          = "/srv/orders/events"
  roll_interval = "30s"
  roll_size     = "1TiB"
}

# line 32: type = logger: whole bodies go to stdout; format = "json" adds the headers
sink "stdout" "k2" {
  channel = channel.through_read
}

# WARNING: line 34: kafka.topic is not set: as in Flume, the header topic sends the events of in to a topic named as
#   the one that they came from
# line 34: kafka.producer.acks is not set: Flume's default is 1; "all" also keeps events when a broker fails
# line 37: timestampHeader = timestamp: a record has its event's time, which this header sets
sink "kafka" "k3" {
  channel = channel.private
  brokers = ["central:9092"]
  topic   = lookup(event.headers, "topic", "default-flume-topic")
  key     = lookup(event.headers, "key", null)
  headers = ["trace"]
  acks    = 1
}
