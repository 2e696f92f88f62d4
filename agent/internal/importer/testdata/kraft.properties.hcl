# Imported from a Kafka broker's properties. Line numbers are those of the original.

# line 1: process.roles = broker,controller: every member is a broker, and may be the controller
# WARNING: line 3: controller.quorum.voters = 1@kafka1:9093,2@kafka2:9093,3@kafka3:9093: put the same secret in the
#   environment variable CLUSTER_SECRET on all members, and add the brokers that don't vote
# line 7: controller.listener.names = CONTROLLER: such a listener is not for clients; brokers talk on the cluster
#   port
# line 8: inter.broker.listener.name = INSIDE: each listener has its own tls and sasl blocks, and brokers talk on
#   the cluster port
# WARNING: line 9: sasl.enabled.mechanisms = PLAIN,SCRAM-SHA-512: Kafka's stored SCRAM users are not copied; name
#   the first in users, and add the rest with agent users
# line 10: sasl.mechanism.inter.broker.protocol = PLAIN: brokers talk on the cluster port, under the cluster's
#   secret
# WARNING: line 11: listener.name.outside.plain.sasl.jaas.config: the password is not copied; put it in the
#   environment variable ADMIN_PASSWORD
# WARNING: line 11: listener.name.outside.plain.sasl.jaas.config: the password is not copied; put it in the
#   environment variable WEB_1_PASSWORD
# WARNING: line 13: authorizer.class.name = org.apache.kafka.metadata.authorizer.StandardAuthorizer: Kafka's ACLs
#   are not copied; add them again with agent acls
# WARNING: line 16: log.dirs = /tmp/kraft-combined-logs: Kafka's folders are neither read nor written, so the broker
#   starts without topics, offsets, users or ACLs. Its partitions are in the data directory
broker {
  id        = 2
  listen    = ":9092"
  advertise = "kafka2:9092"
  config = {
    "min.insync.replicas" = 2
    "broker.rack"         = "east"
  }

  listener "outside" {
    listen    = "0.0.0.0:9094"
    advertise = "kafka2.example.com:19094"

    sasl {
      mechanisms = ["PLAIN", "SCRAM-SHA-512"]
      users = {
        admin = env("ADMIN_PASSWORD")
        web-1 = env("WEB_1_PASSWORD")
      }
    }
  }
  acl {
    super_users     = ["admin", "CN=backup,O=Shop"]
    allow_if_no_acl = false
  }
  cluster {
    members = {
      "1" = "kafka1:9093"
      "2" = "kafka2:9093"
      "3" = "kafka3:9093"
    }
    listen = ":9093"
    secret = env("CLUSTER_SECRET")
  }
}
