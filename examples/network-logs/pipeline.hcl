# Receives syslog and plain lines over TCP, and sends both to the topic "network".
#
#   agent run -f pipeline.hcl &
#   logger --tcp --server 127.0.0.1 --port 5140 "link up"
#   echo "a plain line" | nc -N 127.0.0.1 5170
#   agent consume --topic network --from-beginning

broker {
  listen = env("MILLRACE_LISTEN", "127.0.0.1:9092")
}

source "syslog" "devices" {
  listen   = env("SYSLOG_LISTEN", "127.0.0.1:5140")
  channels = [channel.buffer]
}

source "socket" "applications" {
  listen   = env("LINES_LISTEN", "127.0.0.1:5170")
  channels = [channel.buffer]

  multiline { preset = "java" }
}

# Neither sender can be asked again, so what has arrived goes to disk.
channel "wal" "buffer" {}

sink "kafka" "out" {
  channel = channel.buffer
  topic   = "network"
  headers = ["peer", "severity"]
}
