# Every interceptor, a route, and failover. Errors also go to stdout. All else goes to the Kafka at PRIMARY
# or, while that is down, to the bundled broker.
#
#   agent preview -f pipeline.hcl samples/orders.log
#   agent run -f pipeline.hcl
#   agent consume --topic orders --from-beginning --property print.headers=true

broker {
  listen = env("MILLRACE_LISTEN", "127.0.0.1:9092")
}

source "spooldir" "samples" {
  dir       = "samples"
  when_done = "keep"

  # Masking comes first, so that no header is made of a whole card number.
  intercept "replace" {
    regex = "\\b\\d{12}(\\d{4})\\b"
    with  = "************$1"
  }
  intercept "json" { fields = { level = "level", user = "user.id", written = "time" } }
  intercept "filter" { keep = event.headers.level != "DEBUG" }
  intercept "extract" { regex = "order=(?P<order>\\d+)" }
  intercept "timestamp" {
    from      = event.headers.written
    format    = "%Y-%m-%d %H:%M:%S"
    time_zone = "Asia/Shanghai"
  }
  intercept "headers" {
    set    = { id = uuid() }
    remove = ["written"]
  }

  route {
    when     = event.headers.level == "ERROR"
    channels = [channel.buffer, channel.alerts]
  }
  channels = [channel.buffer]
}

channel "wal" "buffer" {}
channel "memory" "alerts" {}

sink "stdout" "alerts" {
  channel = channel.alerts
}

sink "kafka" "primary" {
  channel        = channel.buffer
  brokers        = [env("PRIMARY", "127.0.0.1:9093")]
  topic          = "orders"
  key            = event.headers.user
  priority       = 1
  failover_after = "1s"
}

sink "kafka" "backup" {
  channel = channel.buffer
  topic   = "orders"
  key     = event.headers.user
}
