# Takes events over HTTP, and archives them as gzip files, by day and application.
#
#   export INGEST_TOKEN=change-me
#   agent run -f pipeline.hcl &
#   curl -H "Authorization: Bearer $INGEST_TOKEN" --data-binary @events.json http://127.0.0.1:8080
#   kill %1; wait; zcat archive/2026/03/02/*.gz

source "http" "in" {
  listen   = env("MILLRACE_LISTEN", "127.0.0.1:8080")
  token    = env("INGEST_TOKEN")
  channels = [channel.handover]
}

# A request is answered only when its lines are fsynced in the archive, so no WAL is needed.
channel "memory" "handover" {}

sink "file" "archive" {
  channel       = channel.handover
  path          = "archive/${strftime("%Y/%m/%d", event.time)}/${coalesce(event.headers.app, "other")}.log"
  compression   = "gzip"
  roll_interval = "1h"
}
