# Drop GBK log files into inbox/, and read them as UTF-8 from the topic "logs".

broker {
  listen = env("MILLRACE_LISTEN", "127.0.0.1:9092")
}

source "spooldir" "inbox" {
  dir      = "inbox"
  ignore   = ["*.tmp"]
  charset  = "GBK"
  channels = [channel.buffer]
}

channel "wal" "buffer" {}

sink "kafka" "out" {
  channel = channel.buffer
  topic   = "logs"
}
