# A whole system on one machine, to try. Kafka here has one broker and neither TLS nor logins.
name: inkgate

x-inkgate: &inkgate
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment: &connection
    INKGATE_BROKER: kafka:19092
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true

x-after-topics: &after-topics
  depends_on:
    topics:
      condition: service_completed_successfully
  restart: unless-stopped

services:
  kafka:
    image: apache/kafka:4.2.1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 60s
    restart: unless-stopped

  topics:
    <<: *inkgate
    command: [topics, create]
    depends_on:
      kafka:
        condition: service_healthy

  gate:
    <<: [*inkgate, *after-topics]
    command: [run]
    environment:
      <<: *connection
      # For Prometheus, within the compose network. The port is not published.
      INKGATE_METRICS_HOST: 0.0.0.0
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:9464/readyz", timeout=4)
      interval: 10s
      timeout: 5s
      start_period: 2m
    stop_grace_period: 30s

  gateway:
    <<: [*inkgate, *after-topics]
    # Plain HTTP, since the port is published on loopback alone.
    command: [serve, --host, 0.0.0.0, --behind-proxy]
    ports: ["127.0.0.1:8480:8480"]
    volumes: ["gateway:/var/lib/inkgate"]
    environment:
      <<: *connection
      INKGATE_KEY: /var/lib/inkgate/gateway.key
      INKGATE_ORIGINS: ${INKGATE_ORIGINS:-}
      INKGATE_METRICS_HOST: 0.0.0.0
      INKGATE_METRICS_PORT: 9464
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8480/readyz", timeout=4)
      interval: 10s
      timeout: 5s
      start_period: 30s

  tills:
    <<: [*inkgate, *after-topics]
    command: [publish, --tills, "20", --customers, "500", --signatures, "0", --rate, "5"]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:13.2.3
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for the admin of Grafana}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/quality.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  gateway:
  kafka:
  prometheus:
