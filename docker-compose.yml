# Patency on one host. docs/deployment.md says how to make the passwords in .env.
name: patency

x-patency: &patency
  restart: unless-stopped
  init: true
  environment: &settings
    PATENCY_DATABASE_URL: postgresql://patency:${POSTGRES_PASSWORD:?set it in .env}@postgres/patency
    PATENCY_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    PATENCY_LEASE_SECONDS: ${PATENCY_LEASE_SECONDS:-}
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    user: postgres
    environment:
      POSTGRES_USER: patency
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    command: [postgres, -c, max_connections=400]
    volumes: [database:/var/lib/postgresql/data]
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, patency]
      interval: 5s
      retries: 12

  redis:  # holds only wake-ups, so it keeps nothing on disk
    image: redis:8
    restart: unless-stopped
    user: redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    command: [sh, -c, 'exec redis-server --save "" --requirepass "$$REDISCLI_AUTH"']
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      retries: 12

  api:
    <<: *patency
    build: { context: ., dockerfile: Dockerfile.api }
    environment:
      <<: *settings
      PATENCY_TOKEN: ${PATENCY_TOKEN:?set it in .env}
    ports: ["${API_ADDRESS:-127.0.0.1}:${API_PORT:-8000}:8000"]
    stop_grace_period: 20s

  worker:
    <<: *patency
    build: { context: ., dockerfile: Dockerfile.worker }
    command: [worker, --simulators, /simulators/simulators.toml, --slots, "${WORKER_SLOTS:-2}"]
    volumes:
      - ${SIMULATORS:-./examples/beam}:/simulators:ro
      - work:/var/lib/patency
    stop_grace_period: ${DRAIN_TIME:-3h}  # longer than your longest simulation

volumes:
  database:
  work:
