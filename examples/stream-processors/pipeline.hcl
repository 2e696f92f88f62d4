# Ships the files in inbox/shop and inbox/billing to the topics "logs.shop" and "logs.billing".

broker {
  listen = env("MILLRACE_LISTEN", "127.0.0.1:9092")
}

source "spooldir" "shop" {
  dir      = "inbox/shop"
  channels = [channel.shop]
}

channel "wal" "shop" {}

sink "kafka" "shop" {
  channel = channel.shop
  topic   = "logs.shop"
}

source "spooldir" "billing" {
  dir      = "inbox/billing"
  channels = [channel.billing]
}

channel "wal" "billing" {}

sink "kafka" "billing" {
  channel = channel.billing
  topic   = "logs.billing"
}
