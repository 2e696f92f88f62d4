# Follows logs/*.log, and puts each line in the topic "payments" once, however often the agent is killed.
#
#   agent run -f pipeline.hcl &
#   echo "payment 4 settled" >>logs/payments.log
#   kill -9 %1; agent run -f pipeline.hcl &
#   agent consume --topic payments --from-beginning --isolation-level read_committed

broker {
  listen = env("MILLRACE_LISTEN", "127.0.0.1:9092")
}

source "tail" "payments" {
  paths    = ["logs/*.log"]
  channels = [channel.buffer]
}

channel "wal" "buffer" {}

sink "kafka" "out" {
  channel  = channel.buffer
  topic    = "payments"
  delivery = "exactly_once"
}
