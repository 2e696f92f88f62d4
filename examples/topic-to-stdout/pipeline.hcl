# Prints the records of the topic "orders" as JSON. A consumer group remembers how far it got.
#
#   agent run -f pipeline.hcl &
#   echo "order 17 paid" | agent produce --topic orders

broker {
  listen = env("MILLRACE_LISTEN", "127.0.0.1:9092")
}

source "kafka" "orders" {
  topics   = ["orders"]
  group    = "printer"
  poll     = "500ms"
  channels = [channel.handover]
}

# The topic can be read again, so a crash loses nothing that is only in memory.
channel "memory" "handover" {}

sink "stdout" "out" {
  channel = channel.handover
  format  = "json"
}
