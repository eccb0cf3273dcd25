# PostgreSQL -> Debezium -> Kafka -> driftgate -> a PostgreSQL warehouse.
# examples/compose/README.md walks through it. The passwords are for this example only,
# and every published port is on loopback.
name: driftgate

x-health: &health
  interval: 3s
  timeout: 10s
  retries: 60

x-postgres: &postgres
  image: postgres:15.14-bookworm
  environment:
    POSTGRES_PASSWORD: postgres
  healthcheck:
    <<: *health
    # Over TCP, because the socket already answers while the init scripts run.
    test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]

services:
  source:
    <<: *postgres
    command: [postgres, -c, wal_level=logical]
    volumes:
      - source:/var/lib/postgresql/data
      - ./examples/compose/source.sql:/docker-entrypoint-initdb.d/source.sql:ro
      - ./examples/compose/reader.sql:/docker-entrypoint-initdb.d/reader.sql:ro

  warehouse:
    <<: *postgres
    volumes:
      - warehouse:/var/lib/postgresql/data

  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      <<: *health
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:9092"]
      interval: 10s

  # It keeps its schemas in Kafka, so they last as long as the records that name them.
  registry:
    image: quay.io/apicurio/apicurio-registry-kafkasql:2.6.13.Final
    environment:
      KAFKA_BOOTSTRAP_SERVERS: kafka:9092
    depends_on:
      kafka: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://localhost:8080/health/ready"]

  # This image holds Apicurio's 2.6 converter. The 3.7 image holds 3.x, which needs other settings.
  connect:
    image: quay.io/debezium/connect:3.3.1.Final
    environment:
      BOOTSTRAP_SERVERS: kafka:9092
      GROUP_ID: connect
      CONFIG_STORAGE_TOPIC: connect.configs
      OFFSET_STORAGE_TOPIC: connect.offsets
      STATUS_STORAGE_TOPIC: connect.statuses
      ENABLE_APICURIO_CONVERTERS: "true"
    depends_on:
      kafka: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://localhost:8083/health"]

  # Registers the connector and exits. A PUT is safe to repeat.
  register:
    image: curlimages/curl:8.11.1
    command:
      - --fail-with-body
      - --no-progress-meter
      - --retry
      - "10"
      - --retry-all-errors
      - --request
      - PUT
      - --json
      - "@/connector.json"
      - http://connect:8083/connectors/shop/config
    volumes:
      - ./examples/compose/connector.json:/connector.json:ro
    depends_on:
      source: {condition: service_healthy}
      registry: {condition: service_healthy}
      connect: {condition: service_healthy}

  driftgate:
    build: .
    environment:
      WAREHOUSE_DSN: postgres://postgres:postgres@warehouse:5432/postgres?sslmode=disable
      SOURCE_DSN: postgres://reader:reader@source:5432/postgres?sslmode=disable
    volumes:
      - ./examples/compose/driftgate.yaml:/home/driftgate/driftgate.yaml:ro
    ports:
      - 127.0.0.1:9464:9464
    depends_on:
      warehouse: {condition: service_healthy}
      register: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9464/readyz"]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./examples/monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./examples/monitoring/rules.yml:/etc/prometheus/rules.yml:ro
    ports:
      - 127.0.0.1:9090:9090
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  # It opens on the dashboard, with no login.
  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/driftgate.json
    volumes:
      - ./examples/monitoring/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./examples/monitoring/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./examples/monitoring/grafana/dashboards:/etc/grafana/dashboards:ro
    ports:
      - 127.0.0.1:3000:3000
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

volumes:
  source:
  warehouse:
  kafka:
