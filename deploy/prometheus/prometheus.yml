global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: inkgate
    # Finds every replica of the `gate` service.
    dns_sd_configs:
      - names: [gate]
        type: A
        port: 9464
  - job_name: inkgate-gateway
    dns_sd_configs:
      - names: [gateway]
        type: A
        port: 9464
