# A whole pipeline on one machine, for trying streamal out. Every port is on loopback.
#
#   export STREAMAL_TOKENS=me:admin:$(openssl rand -hex 24)
#   docker compose -f deploy/compose.yaml up --build
#
# Labeling page http://localhost:8000, Grafana :3000, Prometheus :9090, Kafka :9092.
name: streamal

x-streamal: &streamal
  build: ..
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  kafka:
    image: apache/kafka:4.3.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 60s
    restart: unless-stopped

  streamal:
    <<: *streamal
    environment:
      STREAMAL_BROKERS: kafka:19092
      STREAMAL_TOKENS: ${STREAMAL_TOKENS:?set it to me:admin:SECRET; openssl rand -hex 24 makes a secret}
      STREAMAL_BUDGET: ${STREAMAL_BUDGET:-2%}
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["state:/var/lib/streamal"]
    stop_grace_period: 45s
    depends_on:
      kafka: {condition: service_healthy}

  feed:
    <<: *streamal
    entrypoint: [python, /opt/feed.py]
    command: ["kafka:19092"]
    init: true
    volumes: ["./feed.py:/opt/feed.py:ro"]
    healthcheck: {disable: true}
    depends_on:
      streamal: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.3.1
    environment:
      # Anyone on this machine may look, and nobody can log in with the stock password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamal.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/streamal.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/streamal.json:ro
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  kafka:
  state:
  prometheus:
