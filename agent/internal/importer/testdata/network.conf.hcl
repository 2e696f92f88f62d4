# Imported from the Flume agent edge. Line numbers are those of the original.

# line 6: keepFields is not set: the replace block gives Flume's body, with the tag; body = "message" in its place
#   is faster, and cuts the tag too
source "syslog" "tcp" {
  listen   = "127.0.0.1:5140"
  body     = "raw"
  channels = [channel.c]

  intercept "extract" {
    regex = "^<(?P<priority>\\d{1,3})>(?:(?:(?P<version>\\d)\\s|\\s?)(?:\\d{4}-\\d\\d-\\d\\dT\\S+|-|[A-Z][a-z]{2}\\s+\\d+\\s\\d\\d:\\d\\d:\\d\\d)\\s(?:(?P<host>\\w[\\w.@-]*)|-)\\s)?"
  }
  intercept "headers" {
    set = {
      key      = event.headers.peer
      Facility = try(floor(event.headers.priority / 8), 0)
    }
  }
  intercept "replace" {
    regex = "^<(\\d{1,3})>(?:(\\d\\s)|\\s?)(\\d{4}-\\d\\d-\\d\\dT\\S+|-|[A-Z][a-z]{2}\\s+\\d+\\s\\d\\d:\\d\\d:\\d\\d)\\s(\\w[\\w.@-]*|-)\\s(.)"
    with  = "$5"
  }
}

source "syslog" "udp" {
  listen   = ":5140"
  body     = "raw"
  protocol = "udp"
  channels = [channel.c]

  intercept "extract" {
    regex = "^<(?P<priority>\\d{1,3})>(?:(?:(?P<version>\\d)\\s|\\s?)(?:\\d{4}-\\d\\d-\\d\\dT\\S+|-|[A-Z][a-z]{2}\\s+\\d+\\s\\d\\d:\\d\\d:\\d\\d)\\s(?:(?P<host>\\w[\\w.@-]*)|-)\\s)?"
  }
  intercept "headers" {
    set = { Facility = try(floor(event.headers.priority / 8), 0) }
  }
}

# line 19: keepFields = timestamp hostname: the replace block gives Flume's body, with the tag; body = "message" in
#   its place is faster, and cuts the tag too
source "syslog" "many_10001" {
  listen    = "0.0.0.0:10001"
  body      = "raw"
  time_zone = "UTC"
  channels  = [channel.c]

  intercept "extract" {
    regex = "^<(?P<Priority>\\d{1,3})>(?:(?:(?P<Version>\\d)\\s|\\s?)(?:\\d{4}-\\d\\d-\\d\\dT\\S+|-|[A-Z][a-z]{2}\\s+\\d+\\s\\d\\d:\\d\\d:\\d\\d)\\s(?:(?P<host>\\S+)|-)\\s)?"
  }
  intercept "headers" {
    set = {
      port     = "10001"
      Facility = try(floor(event.headers.Priority / 8), 0)
    }
  }
  intercept "replace" {
    regex = "^<(\\d{1,3})>(?:(\\d\\s)|\\s?)(\\d{4}-\\d\\d-\\d\\dT\\S+|-|[A-Z][a-z]{2}\\s+\\d+\\s\\d\\d:\\d\\d:\\d\\d)\\s(\\S+|-)\\s(.)"
    with  = "$3 $4 $5"
  }
}

source "syslog" "many_10002" {
  listen    = "0.0.0.0:10002"
  body      = "raw"
  time_zone = "UTC"
  channels  = [channel.c]

  intercept "extract" {
    regex = "^<(?P<Priority>\\d{1,3})>(?:(?:(?P<Version>\\d)\\s|\\s?)(?:\\d{4}-\\d\\d-\\d\\dT\\S+|-|[A-Z][a-z]{2}\\s+\\d+\\s\\d\\d:\\d\\d:\\d\\d)\\s(?:(?P<host>\\S+)|-)\\s)?"
  }
  intercept "headers" {
    set = {
      port     = "10002"
      Facility = try(floor(event.headers.Priority / 8), 0)
    }
  }
  intercept "replace" {
    regex = "^<(\\d{1,3})>(?:(\\d\\s)|\\s?)(\\d{4}-\\d\\d-\\d\\dT\\S+|-|[A-Z][a-z]{2}\\s+\\d+\\s\\d\\d:\\d\\d:\\d\\d)\\s(\\S+|-)\\s(.)"
    with  = "$3 $4 $5"
  }
}

# WARNING: line 21: ack-every-event is not set: senders get no "OK" for each line; one that waits for it needs the
#   http source
source "socket" "lines" {
  listen   = "localhost:${env("LINES_PORT")}"
  charset  = "GBK"
  channels = [channel.c]

  intercept "headers" {
    set = { site = "北京 \"$${x}\" %%{y}" }
  }
  intercept "headers" {
    set = { key = uuid() }
  }
}

source "socket" "packets" {
  listen   = ":6666"
  protocol = "udp"
  channels = [channel.c]
}

source "http" "posts" {
  listen   = ":8080"
  format   = "json"
  channels = [channel.c]

  intercept "headers" {
    remove       = ["a", "b"]
    remove_regex = "^(?:x-.*)$"
  }
  intercept "headers" {
    set = { timestamp = unixmilli(now()) }
  }
  intercept "timestamp" {
    from   = event.headers.timestamp
    format = "%Q"
  }
}

# line 44: type = SPILLABLEMEMORY: all events go through the disk
# WARNING: line 44: type = SPILLABLEMEMORY: Flume's files are neither read nor written: drain this channel before
#   stopping Flume
# line 45: overflowCapacity = 1000: a channel is bounded in bytes, by max_size, which is 1 GiB
channel "wal" "c" {}

# line 47: kafka.producer.acks is not set: Flume's default is 1; "all" also keeps events when a broker fails
sink "kafka" "one" {
  channel   = channel.c
  brokers   = split(",", env("BROKERS"))
  topic     = lookup(event.headers, "topic", "syslog-${event.headers.Facility}-${strftime("%y%m%d", event.time)}")
  key       = lookup(event.headers, "key", null)
  partition = lookup(event.headers, "shard", 0)
  headers   = []
  timestamp = "now"
  acks      = 1
}

# WARNING: line 63: kafka.producer.sasl.jaas.config: the password is not copied; put it in the environment variable
#   TWO_PASSWORD
# line 65: kafka.producer.ssl.truststore.password: files are in PEM, and the key has no password
sink "kafka" "two" {
  channel     = channel.c
  brokers     = ["kafka1:9093"]
  topic       = "all"
  key         = lookup(event.headers, "key", null)
  headers     = []
  timestamp   = "now"
  acks        = "all"
  compression = "snappy"
  linger      = "50ms"

  sasl {
    mechanism = "SCRAM-SHA-512"
    username  = "shipper"
    password  = env("TWO_PASSWORD")
  }
  tls {}
}

# line 66: type = logger: whole bodies go to stdout; format = "json" adds the headers
sink "stdout" "print" {
  channel = channel.c
}

# line 69: edge.sinkgroups.both.sinks = one two: sinks on one channel share its events, and one that fails is passed
#   over
# line 71: edge.sinkgroups.both.processor.backoff = true: the sinks take turns, and a slow one gets fewer
