# A broker that lets in only users with a password, over TLS, and each only to what its ACLs allow.

data_dir = "data/broker"

broker {
  listen = env("MILLRACE_LISTEN", "127.0.0.1:9092")

  tls {
    cert_file = "secrets/broker.pem"
    key_file  = "secrets/broker.key"
  }
  sasl {
    users = { admin = file("secrets/admin.password") } # `agent users` adds the others
  }
  acl {
    super_users = ["admin"]
  }
}
