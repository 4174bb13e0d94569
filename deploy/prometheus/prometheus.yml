global:
  scrape_interval: 15s
  evaluation_interval: 15s
  # For the links in messages. Prometheus 2 needs --enable-feature=expand-external-labels.
  external_labels:
    console_url: ${CONSOLE_URL}
    grafana_url: ${GRAFANA_URL}

rule_files: [rules.yml, incidents.yml]

alerting:
  alert_relabel_configs:
    - { action: labeldrop, regex: console_url|grafana_url }
  alertmanagers:
    - static_configs: [{ targets: ["alertmanager:9093"] }]

scrape_configs:
  - job_name: spanwatch-console
    static_configs: [{ targets: ["console:8000"] }]
    authorization: &token
      credentials_file: /run/secrets/prometheus/token
  - job_name: spanwatch-gateway
    static_configs: [{ targets: ["gateway:8000"] }]
    authorization: *token
  - job_name: spanwatch-limits
    dns_sd_configs: [{ names: [limits], type: A, port: 8000 }]
    authorization: *token
  - job_name: spanwatch-detector
    dns_sd_configs: [{ names: [detector], type: A, port: 8000 }]
    authorization: *token
  - job_name: spanwatch-recorder
    static_configs: [{ targets: ["recorder:8000"] }]
    authorization: *token
  - job_name: spanwatch-condition
    static_configs: [{ targets: ["condition:8000"] }]
    authorization: *token
  - job_name: alertmanager
    static_configs: [{ targets: ["alertmanager:9093"] }]
