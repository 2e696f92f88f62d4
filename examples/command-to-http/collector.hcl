# Stands in for a collector, and prints what is posted to it.

data_dir = "data/collector"

source "http" "in" {
  listen   = env("MILLRACE_LISTEN", "127.0.0.1:8080")
  channels = [channel.handover]
}

channel "memory" "handover" {}

sink "stdout" "out" {
  channel = channel.handover
  format  = "json"
}
