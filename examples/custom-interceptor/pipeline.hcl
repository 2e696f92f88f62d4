# A binary of your own: the stock agent, and the interceptor in pseudonym.go.
#
#   PSEUDONYM_SECRET=0123456789abcdef go run . run -f pipeline.hcl --once

source "spooldir" "samples" {
  dir       = "samples"
  when_done = "keep"
  intercept "pseudonym" { secret = env("PSEUDONYM_SECRET") }
  intercept "filter" { keep = event.headers.pseudonymised == "true" }
  channels = [channel.buffer]
}

channel "memory" "buffer" {}

sink "stdout" "out" {
  channel = channel.buffer
}
