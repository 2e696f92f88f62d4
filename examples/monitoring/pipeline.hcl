# A tailed file, shipped to the bundled broker and watched.
#
#   agent run -f pipeline.hcl &
#   curl http://127.0.0.1:8048/readyz
#   curl http://127.0.0.1:8048/metrics            # the console is at http://127.0.0.1:8048/
#   prometheus --config.file=prometheus.yml --storage.tsdb.path=data/prometheus   # loads alerts.yml

monitor {
  listen = env("MILLRACE_MONITOR", "127.0.0.1:8048") # beyond loopback, add users and a tls block
}

broker {
  listen = env("MILLRACE_LISTEN", "127.0.0.1:9092")
}

source "tail" "apps" {
  paths    = ["logs/*.log"]
  channels = [channel.buffer]
}

channel "wal" "buffer" {}

sink "kafka" "out" {
  channel = channel.buffer
  topic   = "logs"
}
