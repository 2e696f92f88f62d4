# prometheus --config.file=prometheus.yml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: millrace
    static_configs:
      - targets: ["127.0.0.1:8048"]   # every agent, and so every broker of a cluster
    # For a monitor block with users and a tls block:
    # scheme: https
    # basic_auth: { username: prometheus, password_file: /etc/prometheus/millrace-password }
