# Runs a command once a minute, and posts the lines that it prints to a collector.
#
#   agent run -f collector.hcl &
#   agent run -f pipeline.hcl --once    # without --once, it goes on

source "exec" "disk" {
  command       = ["df", "-P", "/"]
  env           = { LC_ALL = "C" }
  restart_delay = "1m"
  channels      = [channel.buffer]
}

channel "wal" "buffer" {}

sink "http" "collector" {
  channel     = channel.buffer
  url         = "http://${env("MILLRACE_LISTEN", "127.0.0.1:8080")}/disks"
  compression = "gzip"
}
