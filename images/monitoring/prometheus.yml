# Prometheus beside a gateway that listens on 127.0.0.1:8080. For any other, the gateway fills in the
# scheme, the target and its certificate: see System > Monitoring, or `penstock monitoring export`.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - penstock-alerts.yml

scrape_configs:
  - job_name: penstock # the rule PenstockUnreachable looks for this name
    scheme: http
    authorization:
      # From `penstock token create --role viewer prometheus`. A token is good for one gateway.
      credentials_file: penstock.token
    static_configs:
      - targets: ["127.0.0.1:8080"]
