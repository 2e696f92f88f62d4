# Imported from the Flume agent web. Line numbers are those of the original.
# line 1: this line: its value is written out where it is used

# line 13: filegroups.old = ${logs}/old/app-\d+\.log: its pattern needs a source of its own; a file that another
#   group matches too is sent twice
# line 20: batchSize = 500: batches are sized in bytes, and leave as soon as no more is at hand
source "tail" "tail" {
  paths                = ["/var/log/shop/*.log", "/var/log/pay/{in,out}.log"]
  flume_position_file  = "/var/lib/flume/position.json"
  start_at             = "end"
  partial_line_timeout = "2m"
  channels             = [channel.main]

  intercept "headers" {
    set = {
      topic      = event.headers.file == "/var/log/shop/${event.headers.basename}" && matches("^(?:.*\\.log)$", event.headers.basename) ? "shop" : "pay"
      path       = event.headers.file
      byteoffset = event.headers.offset
    }
  }
  intercept "filter" {
    keep = !matches("\\bDEBUG\\b", event.body)
  }
  intercept "replace" {
    regex = "(\\d{3})\\d{4}(?P<end>\\d{4})"
    with  = "$${1}****$${end}"
  }
  intercept "extract" {
    regex = "^(?P<timestamp>\\S+ \\S+) (?P<flume_group_2>[[:upper:]]+) user=(?P<key>\\w+)"
  }
  intercept "timestamp" {
    from   = lookup(event.headers, "timestamp", null)
    format = "%Y-%m-%d %H:%M:%S,%f"
  }
  intercept "headers" {
    set = { timestamp = lookup(event.headers, "timestamp", null) == null ? null : unixmilli(event.time) }
  }
  intercept "headers" {
    set    = { "log.level" = lookup(event.headers, "flume_group_2", null) }
    remove = ["flume_group_2"]
  }
  intercept "headers" {
    set = { host = hostname() }
  }
  intercept "headers" {
    set       = { timestamp = unixmilli(now()) }
    overwrite = false
  }
  intercept "headers" {
    set = { origin = lookup(event.headers, "path", null) }
  }
  route {
    when     = event.headers["log.level"] == "ERROR"
    channels = [channel.main, channel.errors]
  }
}

source "tail" "tail_old" {
  paths                = ["/var/log/old/app-[0-9]*.log"]
  include_regex        = "^(?:app-\\d+\\.log)$"
  flume_position_file  = "/var/lib/flume/position.json"
  start_at             = "end"
  partial_line_timeout = "2m"
  channels             = [channel.main]

  intercept "headers" {
    set = {
      path       = event.headers.file
      byteoffset = event.headers.offset
    }
  }
  intercept "filter" {
    keep = !matches("\\bDEBUG\\b", event.body)
  }
  intercept "replace" {
    regex = "(\\d{3})\\d{4}(?P<end>\\d{4})"
    with  = "$${1}****$${end}"
  }
  intercept "extract" {
    regex = "^(?P<timestamp>\\S+ \\S+) (?P<flume_group_2>[[:upper:]]+) user=(?P<key>\\w+)"
  }
  intercept "timestamp" {
    from   = lookup(event.headers, "timestamp", null)
    format = "%Y-%m-%d %H:%M:%S,%f"
  }
  intercept "headers" {
    set = { timestamp = lookup(event.headers, "timestamp", null) == null ? null : unixmilli(event.time) }
  }
  intercept "headers" {
    set    = { "log.level" = lookup(event.headers, "flume_group_2", null) }
    remove = ["flume_group_2"]
  }
  intercept "headers" {
    set = { host = hostname() }
  }
  intercept "headers" {
    set       = { timestamp = unixmilli(now()) }
    overwrite = false
  }
  intercept "headers" {
    set = { origin = lookup(event.headers, "path", null) }
  }
  route {
    when     = event.headers["log.level"] == "ERROR"
    channels = [channel.main, channel.errors]
  }
}

# line 46: command = tail -F /var/log/nginx/*.log: a tail source follows the files from where they end at its first
#   start, and then keeps its place
# line 47: shell = /bin/sh -c: no command is run
source "tail" "follow" {
  paths    = ["/var/log/nginx/*.log"]
  start_at = "end"
  channels = [channel.main]

  intercept "headers" {
    set = { origin = lookup(event.headers, "path", null) }
  }
}

source "spooldir" "drop" {
  dir             = "/srv/drop"
  include_regex   = "^(?:\\w+\\.csv)$"
  recursive       = true
  order           = "youngest"
  when_done       = "delete"
  charset         = "UTF-8"
  on_decode_error = "replace"
  max_event_size  = "2930KiB"
  channels        = [channel.errors]

  intercept "replace" {
    regex = "\\x{FFFD}"
    with  = ""
  }
  intercept "headers" {
    set = { origin = lookup(event.headers, "path", null) }
  }
  route {
    when     = random(2) == 0
    channels = [channel.main]
  }
}

source "exec" "report" {
  command           = ["vmstat", "-n", "10"]
  restart_delay     = "10s"
  max_restart_delay = "10s"
  channels          = [channel.errors]
}

# WARNING: line 68: dataDirs = /var/lib/flume/data: Flume's files are neither read nor written: drain this channel
#   before stopping Flume. The log is in the data directory; set dir for another disk
# line 69: checkpointDir = /var/lib/flume/checkpoint: the channel lays out and recovers its files by itself
# line 70: capacity = 5000000: max_size allows 1 KiB for each of 5000000 events
channel "wal" "main" {
  max_size = "4883MiB"
}

# line 72: capacity = 10000: a channel is bounded in bytes, by max_size
channel "memory" "errors" {
  max_size = "782KiB"
}

# line 80: batchSize = 200: batches are sized in bytes, and leave as soon as no more is at hand
sink "kafka" "primary" {
  channel   = channel.main
  brokers   = ["kafka1:9092"]
  topic     = lookup(event.headers, "topic", "logs-${event.headers.host}-${strftime("%Y.%m.%-d", event.time)}")
  key       = lookup(event.headers, "key", null)
  headers   = ["origin"]
  timestamp = "now"
  acks      = "all"
  priority  = 10
}

# line 84: sink.directory = /srv/spare: files are numbered, not named for a time, and are hidden until they are
#   finished
sink "file" "spare" {
  channel       = channel.main
  path          = "/srv/spare/events.log"
  roll_interval = "10m"
  roll_size     = "1TiB"
  priority      = 5
}

# WARNING: line 89: endpoint: the password is not copied; put it in the environment variable ALARM_PASSWORD
# line 91: rollback.200 = false: a 2xx delivers the event, and a redirect never does
sink "http" "alarm" {
  channel      = channel.errors
  url          = "http://bot:${env("ALARM_PASSWORD")}@alarms.example.com/in"
  format       = "text"
  single_event = true
  headers = {
    Content-Type = "application/json"
    Accept       = "text/plain"
  }
  timeout              = "10s"
  dead_letter_statuses = flatten([range(400, 429), range(430, 500)])
}

# line 99: web.sinkgroups.g.processor.maxpenalty = 10000: a failing sink is tried again after 15 s at most
