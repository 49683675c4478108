global:
  # The simulated faults last seconds. For real sensors 15s is plenty.
  scrape_interval: 2s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: oddwatch
    static_configs:
      - targets: ["worker-1:9464", "worker-2:9464"]
