# The service reads every *.hcl file in this folder. After a change: systemctl reload millrace
#
# This sample ships the files that are put in /var/spool/millrace to the topic "logs". To read them:
#   agent consume --topic logs --from-beginning

data_dir = "/var/lib/millrace"

# The bundled broker, on 127.0.0.1:9092.
broker {}

source "spooldir" "inbox" {
  # Outside /var/spool, the service needs a ReadWritePaths line for the folder.
  dir    = "/var/spool/millrace"
  ignore = ["*.tmp"]
  # charset = "GBK"
  channels = [channel.buffer]
}

channel "wal" "buffer" {}

sink "kafka" "out" {
  channel = channel.buffer
  topic   = "logs"
  # brokers = ["kafka1:9092"]
}
