global:
  # The simulated faults last seconds. For real sensors 15s is plenty.
  scrape_interval: 2s
  evaluation_interval: 5s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]
  # `oddwatch notify` raises these.
  alert_relabel_configs:
    - {source_labels: [alertname], regex: OddwatchEpisode, action: drop}

scrape_configs:
  - job_name: oddwatch
    static_configs:
      - targets: ["worker-1:9464", "worker-2:9464"]
  - job_name: notify-oddwatch
    static_configs:
      - targets: ["notify:9464"]
