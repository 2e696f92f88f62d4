#!/bin/sh
# Makes secrets/: a self-signed certificate for this host, two passwords, and the admin's client settings.
set -eu
cd "$(dirname "$0")"
umask 077
mkdir secrets # fails rather than replace any

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -subj /CN=localhost \
  -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -keyout secrets/broker.key -out secrets/broker.pem
openssl rand -hex 16 >secrets/admin.password
openssl rand -hex 16 >secrets/shipper.password

cat >secrets/admin.properties <<EOF
bootstrap.servers=${MILLRACE_LISTEN:-127.0.0.1:9092}
security.protocol=SASL_SSL
sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\
  username="admin" \\
  password="$(cat secrets/admin.password)";
ssl.truststore.type=PEM
ssl.truststore.location=secrets/broker.pem
EOF
