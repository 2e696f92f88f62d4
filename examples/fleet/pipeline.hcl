# One file for every host of a fleet: Java logs in GBK under /var/log/APPLICATION/, stack traces whole,
# a host header, and one topic for each application. Try it on the samples beside it:
#
#   agent preview -f pipeline.hcl logs/shop/app.log
#   LOG_ROOT=logs agent run -f pipeline.hcl
#   agent consume --topic logs-shop --from-beginning --property print.headers=true

# In a real fleet, drop this block and give the sink its brokers.
broker {
  listen = env("MILLRACE_LISTEN", "127.0.0.1:9092")
}

source "tail" "apps" {
  paths   = ["${env("LOG_ROOT", "/var/log")}/*/*.log"]
  charset = "GBK"
  multiline { start = "^\\d{4}-\\d{2}-\\d{2} " }

  intercept "headers" { set = { host = hostname() } }
  intercept "extract" {
    from  = event.headers.file
    regex = "/(?P<app>[^/]+)/[^/]+$"
  }
  channels = [channel.buffer]
}

channel "wal" "buffer" {}

sink "kafka" "out" {
  channel = channel.buffer
  topic   = "logs-${event.headers.app}"
  key     = event.headers.host # keeps each host's lines in order
}
