# One member of a cluster of three. Each runs this same file, with its own MILLRACE_ID and MILLRACE_LISTEN.

data_dir = "${env("MILLRACE_DATA", "data")}/${env("MILLRACE_ID", "1")}"

broker {
  id     = env("MILLRACE_ID", "1")
  listen = env("MILLRACE_LISTEN", "127.0.0.1:9092") # for clients

  cluster {
    # Where the members reach each other. Beyond loopback, add: secret = env("MILLRACE_SECRET")
    members = {
      1 = env("MILLRACE_MEMBER_1", "127.0.0.1:9193")
      2 = env("MILLRACE_MEMBER_2", "127.0.0.1:9293")
      3 = env("MILLRACE_MEMBER_3", "127.0.0.1:9393")
    }
  }

  config = {
    "num.partitions" = 3
  }
}
