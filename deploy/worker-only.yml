# Workers on a further host, for a server that runs with open-to-workers.yml.
#
#   docker compose --env-file .env -f deploy/worker-only.yml up -d
name: patency-workers

services:
  worker:
    build: { context: .., dockerfile: Dockerfile.worker }
    restart: unless-stopped
    init: true
    command: [worker, --simulators, /simulators/simulators.toml, --slots, "${WORKER_SLOTS:-2}"]
    environment:
      PATENCY_DATABASE_URL: postgresql://patency:${POSTGRES_PASSWORD:?set it in .env}@${SERVER_ADDRESS:?set it in .env}:5432/patency?sslmode=verify-full&sslrootcert=/tls/server.crt
      PATENCY_BROKER_URL: rediss://:${REDIS_PASSWORD:?set it in .env}@${SERVER_ADDRESS:?set it in .env}:6380/0?ssl_ca_certs=/tls/server.crt
      PATENCY_LEASE_SECONDS: ${PATENCY_LEASE_SECONDS:-}
    volumes:
      - ${TLS_FOLDER:?set it in .env}/server.crt:/tls/server.crt:ro
      - ${SIMULATORS:-../examples/beam}:/simulators:ro
      - work:/var/lib/patency
    stop_grace_period: ${DRAIN_TIME:-3h}  # longer than your longest simulation

volumes:
  work:
