# Opens Postgres and Redis to workers on other hosts: on one address, with passwords, by TLS only.
#
#   docker compose -f docker-compose.yml -f deploy/open-to-workers.yml up -d
#
# TLS_FOLDER holds server.crt and server.key; docs/deployment.md says how to make them.
services:
  postgres:
    command:
      - postgres
      - --max_connections=400
      - --ssl=on
      - --ssl_cert_file=/tls/server.crt
      - --ssl_key_file=/tls/server.key
      - --hba_file=/etc/postgresql/pg_hba.conf
    volumes:
      - ${TLS_FOLDER:?set it in .env}/server.crt:/tls/server.crt:ro
      - ${TLS_FOLDER:?set it in .env}/server.key:/tls/server.key:ro
      - ./deploy/pg_hba.conf:/etc/postgresql/pg_hba.conf:ro
    ports: ["${SERVER_ADDRESS:?set it in .env}:5432:5432"]

  redis:  # 6379 stays inside this host's Compose network
    command:
      - sh
      - -c
      - exec redis-server --save "" --requirepass "$$REDISCLI_AUTH" "$$@"
      - redis
      - --tls-port
      - "6380"
      - --tls-cert-file
      - /tls/server.crt
      - --tls-key-file
      - /tls/server.key
      - --tls-auth-clients
      - "no"
    volumes:
      - ${TLS_FOLDER:?set it in .env}/server.crt:/tls/server.crt:ro
      - ${TLS_FOLDER:?set it in .env}/server.key:/tls/server.key:ro
    ports: ["${SERVER_ADDRESS:?set it in .env}:6380:6380"]
