# Imported from the Flume agent a1. Line numbers are those of the original.

source "spooldir" "r1" {
  dir             = "/srv/inbox"
  ignore          = ["*.tmp"]
  when_done       = "rename"
  done_suffix     = ".COMPLETED"
  charset         = "GBK"
  on_decode_error = "dead_letter"
  channels        = [channel.c1]
}

channel "memory" "c1" {}

# line 19: kafka.flumeBatchSize = 20: batches are sized in bytes, and leave as soon as no more is at hand
sink "kafka" "k1" {
  channel   = channel.c1
  brokers   = ["kafka1:9092", "kafka2:9092"]
  topic     = "logs"
  headers   = []
  timestamp = "now"
  acks      = 1
}
