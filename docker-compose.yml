# docs/deployment.md explains this file.
name: upstander

x-upstander: &upstander
  build:
    context: .
    args:
      TORCH_INDEX: ${TORCH_INDEX:-}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: upstander.env
      required: false
  environment: &environment
    UPSTANDER_KAFKA: kafka:9092
    UPSTANDER_DATABASE_URL: postgresql://upstander@postgres/upstander
    PGPASSFILE: /secrets/pgpass
    UPSTANDER_CONSOLE_URL: ${UPSTANDER_CONSOLE_URL:-http://127.0.0.1:${UPSTANDER_PORT:-8000}}
    UPSTANDER_LOG_FORMAT: json
  volumes:
    - secrets:/secrets:ro
    - cache:/home/upstander/.cache
  depends_on:
    migrate: {condition: service_completed_successfully}

x-ready: &ready
  test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
  interval: 15s
  timeout: 10s
  start_period: 10m # the first start downloads the encoders

x-worker: &worker
  <<: *upstander
  command: [worker, --host, 127.0.0.1, --port, "8000"]
  healthcheck: *ready
  stop_grace_period: 15s

services:
  # Makes random passwords on the first start, each readable only by the account that needs it.
  secrets:
    image: postgres:18
    network_mode: none
    volumes: ["secrets:/secrets"]
    entrypoint: [sh, -euc]
    command:
      - |
        cd /secrets
        umask 077
        for name in postgres grafana; do
          [ -s $$name ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' > $$name
        done
        printf '*:*:*:upstander:%s\n' "$$(cat postgres)" > pgpass
        chown postgres postgres
        chown 472 grafana
        chown 10001 pgpass

  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 256mb
    # Its errors would otherwise quote rows, and so posts.
    command: [postgres, -c, log_error_verbosity=terse]
    environment:
      POSTGRES_USER: upstander
      POSTGRES_PASSWORD_FILE: /secrets/postgres
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C
    volumes: ["secrets:/secrets:ro", "postgres:/var/lib/postgresql"]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      # Over TCP, because the server that first sets up the database answers on the socket too.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, upstander]
      interval: 5s
      start_period: 2m

  kafka:
    image: apache/kafka:4.3.2
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # With no replica, only the disk can keep an acknowledged batch through a power cut.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:9092"]
      interval: 20s
      timeout: 20s
      start_period: 2m

  migrate:
    <<: *upstander
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
      kafka: {condition: service_healthy}

  worker: *worker

  console:
    <<: *upstander
    command: [serve, --host, 0.0.0.0, --port, "8000", --metrics-port, "9464"]
    ports: ["127.0.0.1:${UPSTANDER_PORT:-8000}:8000"]
    healthcheck:
      <<: *ready
      # A backlog fails /readyz, and moderators need the console most then.
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    environment:
      <<: *environment
      UPSTANDER_DEVICE: cuda  # so that it fails, and does not quietly use the CPU
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    volumes: ["./dashboards/monitoring:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:12.1.0
    profiles: [monitoring]
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - secrets:/secrets:ro
      - grafana:/var/lib/grafana
      - ./dashboards/monitoring/grafana:/etc/grafana/provisioning:ro
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

volumes:
  secrets:
  cache:
  postgres:
  kafka:
  prometheus:
  grafana:
