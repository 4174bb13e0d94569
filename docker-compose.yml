# The whole system on one machine. docs/deployment.md is its manual.
name: spanwatch

x-server: &server
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: { driver: local } # which rotates its files

x-image: &image
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

x-after-setup: &after-setup
  setup: { condition: service_completed_successfully }

# They wait for Kafka and InfluxDB themselves, and have the image's health check.
x-service: &service
  <<: [*server, *image]
  init: true
  stop_grace_period: 40s
  depends_on: *after-setup
  volumes:
    - data:/data
    - cache:/cache
    - influxdb-client-secrets:/run/secrets/influxdb-client:ro
    - ./deploy/settings:/settings:ro
    - ./deploy/sites:/sites:ro

services:
  setup:
    <<: *image
    entrypoint: python /deploy/prepare.py --data /data --secrets /run/secrets
    command: []
    healthcheck: { disable: true }
    network_mode: none
    volumes:
      - data:/data
      - ./deploy:/deploy:ro
      - alertmanager-secrets:/run/secrets/alertmanager
      - grafana-secrets:/run/secrets/grafana
      - influxdb-secrets:/run/secrets/influxdb
      - influxdb-client-secrets:/run/secrets/influxdb-client
      - operator-secrets:/run/secrets/operator
      - prometheus-secrets:/run/secrets/prometheus

  # --behind-proxy: they speak plain HTTP, and only this machine can reach their ports.
  console:
    <<: *service
    command: >-
      run console --config /settings/spanwatch.toml --data /data --site /sites --demo
      --host 0.0.0.0 --port 8000 --behind-proxy
    ports: ["127.0.0.1:8000:8000"]

  gateway:
    <<: *service
    command: >-
      run gateway --config /settings/spanwatch.toml --data /data --site /sites --demo
      --host 0.0.0.0 --port 8000 --behind-proxy
    ports: ["127.0.0.1:8001:8000"]

  limits:
    <<: *service
    command: >-
      run limits --config /settings/spanwatch.toml --data /data
      --host 0.0.0.0 --port 8000 --behind-proxy

  detector:
    <<: *service
    command: >-
      run detector --config /settings/spanwatch.toml --data /data
      --host 0.0.0.0 --port 8000 --behind-proxy

  recorder:
    <<: *service
    command: >-
      run recorder --config /settings/spanwatch.toml --data /data
      --host 0.0.0.0 --port 8000 --behind-proxy

  condition:
    <<: *service
    command: >-
      run condition --config /settings/spanwatch.toml --data /data
      --host 0.0.0.0 --port 8000 --behind-proxy

  kafka:
    <<: *server
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: CONTROLLER://localhost:9093,INSIDE://:19092,HOST://:9092
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,INSIDE:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # With no replica to fall back on, only the disk can keep a message through a power cut.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 1m
      timeout: 30s
      start_period: 2m

  influxdb:
    <<: *server
    image: influxdb:2.7.12
    depends_on: *after-setup
    ports: ["127.0.0.1:8086:8086"]
    environment:
      DOCKER_INFLUXDB_INIT_MODE: setup
      DOCKER_INFLUXDB_INIT_ORG: spanwatch
      DOCKER_INFLUXDB_INIT_BUCKET: spanwatch
      DOCKER_INFLUXDB_INIT_USERNAME: admin
      DOCKER_INFLUXDB_INIT_PASSWORD_FILE: /run/secrets/influxdb/password
      DOCKER_INFLUXDB_INIT_ADMIN_TOKEN_FILE: /run/secrets/influxdb/token
      INFLUXD_REPORTING_DISABLED: "true"
    volumes:
      - influxdb:/var/lib/influxdb2
      - influxdb-config:/etc/influxdb2
      - influxdb-secrets:/run/secrets/influxdb:ro
    healthcheck:
      test: [CMD, influx, ping]
      start_period: 1m

  prometheus:
    <<: *server
    image: prom/prometheus:v3.5.0
    depends_on: *after-setup
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=30d
      - --web.external-url=${PROMETHEUS_URL:-http://localhost:9090}
      - --web.route-prefix=/
    ports: ["127.0.0.1:9090:9090"]
    environment:
      CONSOLE_URL: ${CONSOLE_URL:-http://localhost:8000}
      GRAFANA_URL: ${GRAFANA_URL:-http://localhost:3000}
    volumes:
      - prometheus:/prometheus
      - prometheus-secrets:/run/secrets/prometheus:ro
      - ./deploy/prometheus:/etc/prometheus:ro
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      start_period: 1m

  # It has no login, and whoever reaches it can silence alerts, so it has no port here.
  alertmanager:
    <<: *server
    image: prom/alertmanager:v0.31.1
    depends_on: *after-setup
    command:
      - --config.file=/run/secrets/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      # It must remember a page for as long as the incident is open.
      - --data.retention=8760h
      # Nobody can open its own pages, so what would link to them links to Grafana.
      - --web.external-url=${GRAFANA_URL:-http://localhost:3000}
      - --web.route-prefix=/
    volumes:
      - alertmanager:/alertmanager
      - alertmanager-secrets:/run/secrets/alertmanager:ro
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9093/-/ready"]

  grafana:
    <<: *server
    image: grafana/grafana:12.3.3
    depends_on: *after-setup
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # The image reads each NAME__FILE into NAME.
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana/password
      GF_SECURITY_SECRET_KEY__FILE: /run/secrets/grafana/key
      GF_INFLUXDB_TOKEN__FILE: /run/secrets/influxdb-client/token
      GF_SERVER_ROOT_URL: ${GRAFANA_URL:-http://localhost:3000}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - grafana:/var/lib/grafana
      - grafana-secrets:/run/secrets/grafana:ro
      - influxdb-client-secrets:/run/secrets/influxdb-client:ro
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      start_period: 1m

volumes:
  data:
  cache:
  kafka:
  influxdb:
  influxdb-config:
  prometheus:
  alertmanager:
  grafana:
  alertmanager-secrets:
  grafana-secrets:
  influxdb-secrets:
  influxdb-client-secrets:
  operator-secrets:
  prometheus-secrets:
