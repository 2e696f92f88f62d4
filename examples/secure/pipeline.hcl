# Ships logs/*.log to the broker of broker.hcl, as the user "shipper".

data_dir = "data/shipper"

source "tail" "audit" {
  paths    = ["logs/*.log"]
  channels = [channel.buffer]
}

channel "memory" "buffer" {}

sink "kafka" "out" {
  channel = channel.buffer
  brokers = [env("MILLRACE_LISTEN", "127.0.0.1:9092")]
  topic   = "audit"

  sasl {
    mechanism = "SCRAM-SHA-512"
    username  = "shipper"
    password  = file("secrets/shipper.password")
  }
  tls {
    ca_file = "secrets/broker.pem"
  }
}
