# Imported from a Kafka broker's properties. Line numbers are those of the original.

# NOT IMPORTED: line 2: sasl.enabled.mechanisms is not set: GSSAPI has no counterpart; clients log in with PLAIN,
#   SCRAM or a certificate
# WARNING: line 2: log.dirs is not set: Kafka's folders are neither read nor written, so the broker starts without
#   topics, offsets, users or ACLs. Its partitions are in the data directory
# NOT IMPORTED: line 3: ssl.keystore.location = /etc/kafka/broker.jks: only PEM files are read: export the store, as
#   docs/import.md shows, to the same name with .pem added
# line 4: ssl.keystore.password: files are in PEM, and the key has no password
# NOT IMPORTED: line 5: ssl.truststore.location = /etc/kafka/trust.jks: only PEM files are read: export the store,
#   as docs/import.md shows, to the same name with .pem added
# NOT IMPORTED: line 6: ssl.client.auth = requested: a certificate can't be optional, so it is required; add a
#   listener for clients without one
# line 6: ssl.client.auth = requested: as in Kafka, this does not hold for the SASL listener SASL_SSL
# NOT IMPORTED: line 7: authorizer.class.name = com.example.Authorizer: no Java class is loaded; the broker's own
#   ACLs stand in for it
# NOT IMPORTED: line 8: num.partitions: "many" is no value for num.partitions, which must be a whole number from 1
#   to 10000
# NOT IMPORTED: line 9: log.retention.days: unknown property "log.retention.days"; did you mean "log.retention.ms",
#   in milliseconds?
# NOT IMPORTED: line 10: vendor.license: unknown property "vendor.license"
broker {
  id     = 7
  listen = ":9093"

  tls {
    cert_file      = "/etc/kafka/broker.jks.pem"
    client_ca_file = "/etc/kafka/trust.jks.pem"
  }
  listener "sasl_ssl" {
    listen = ":9094"

    tls {
      cert_file = "/etc/kafka/broker.jks.pem"
    }
    sasl {}
  }
  acl {}
}
