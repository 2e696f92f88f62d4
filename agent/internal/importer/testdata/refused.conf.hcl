# Imported from the Flume agent a1. Line numbers are those of the original.
# WARNING: line 20: a1.channels.c3.type: c3 is not listed in channels, so Flume passes over it
# WARNING: line 33: this line: it is no setting; is a # or a backslash missing?

# NOT IMPORTED: line 5: a1.sources.rpc.type = avro: this source has no counterpart
# line 6: a1.sources.rpc.port: left out with its source
# line 7: a1.sources.rpc.channels: left out with its source

# NOT IMPORTED: line 10: inputCharset: unknown charset "klingon"
# NOT IMPORTED: line 11: fileSufix: Flume 1.11 reads no such key here; if it is misspelt, or another release reads
#   it, add its meaning by hand
# NOT IMPORTED: line 14: interceptors.own.type = com.example.Cleaner$Builder: this interceptor has no counterpart
# line 15: interceptors.own.apiKey: left out with its interceptor
# line 16: interceptors.mask.type = search_replace: left out with its pattern
# NOT IMPORTED: line 17: interceptors.mask.searchPattern = (?<=card )\d+: a look-behind has no counterpart in Go's
#   regular expressions
source "spooldir" "files" {
  dir             = "/srv/inbox"
  charset         = "klingon"
  on_decode_error = "dead_letter"
  channels        = [channel.c1, channel.c2]
}

# NOT IMPORTED: line 18: type: no sink drains this channel; add a sink with channel = channel.c1
channel "memory" "c1" {}

channel "memory" "c2" {}

# NOT IMPORTED: line 21: a1.sinks.lake.type = hdfs: this sink has no counterpart
# line 22: a1.sinks.lake.channel: left out with its sink
# line 23: a1.sinks.lake.hdfs.path: left out with its sink

# line 24: kafka.producer.acks is not set: Flume's default is 1; "all" also keeps events when a broker fails
# NOT IMPORTED: line 24: kafka.producer.sasl.mechanism is not set: that means Kerberos, which has no counterpart;
#   use PLAIN, SCRAM or a certificate
# line 27: kafka.topic: line 28 sets it again
# NOT IMPORTED: line 29: useFlumeEventFormat = true: Flume's Avro form of an event has no counterpart; records are
#   bare bodies
# line 31: kafka.producer.sasl.kerberos.service.name: it has no use with this security.protocol and mechanism
# NOT IMPORTED: line 32: kafka.producer.ssl.truststore.location = /etc/flume/trust.jks: only PEM files are read:
#   export the store, as docs/import.md shows, to the same name with .pem added
sink "kafka" "out" {
  channel   = channel.c2
  brokers   = ["kafka1:9093"]
  topic     = lookup(event.headers, "topic", "second")
  key       = lookup(event.headers, "key", null)
  headers   = []
  timestamp = "now"
  acks      = 1

  tls {
    ca_file = "/etc/flume/trust.jks.pem"
  }
}
