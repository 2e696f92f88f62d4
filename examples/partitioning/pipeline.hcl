# The same lines go to two topics: one partitioned by what a line says, one by weight.
#
#   agent run -f pipeline.hcl
#   agent consume --topic by-content --from-beginning --property print.partition=true

broker {
  listen = env("MILLRACE_LISTEN", "127.0.0.1:9092")
  config = { "num.partitions" = 3 }
}

source "spooldir" "samples" {
  dir       = "samples"
  when_done = "keep"
  channels  = [channel.content, channel.weight]
}

channel "wal" "content" {}
channel "wal" "weight" {}

sink "kafka" "by_content" {
  channel   = channel.content
  topic     = "by-content"
  partition = strcontains(event.body, "name") ? 0 : strcontains(event.body, "age") ? 1 : 2
}

sink "kafka" "by_weight" {
  channel   = channel.weight
  topic     = "by-weight"
  partition = weighted([70, 20, 10])
}
