# Ships the files that are put in /var/spool/millrace to the topic "logs" of the bundled broker.
# For a pipeline of your own, mount a folder on /etc/millrace.

data_dir = "/var/lib/millrace"

# It asks for no login, so publish its port on the host's loopback address alone.
broker {
  listen    = "0.0.0.0:9092"
  advertise = env("MILLRACE_ADVERTISE", "127.0.0.1:9092")
}

source "spooldir" "inbox" {
  dir      = "/var/spool/millrace"
  ignore   = ["*.tmp"]
  charset  = env("MILLRACE_CHARSET", "UTF-8")
  channels = [channel.buffer]
}

channel "wal" "buffer" {}

sink "kafka" "out" {
  channel = channel.buffer
  topic   = "logs"
}
