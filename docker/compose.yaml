# A public Fechner on one machine. Copy env.example to .env first; docs/deployment.md has the steps.
name: fechner

x-service: &service
  restart: unless-stopped
  logging: {driver: local}

x-environment: &environment
  FECHNER_URL: https://${FECHNER_DOMAIN:?set it in .env}
  FECHNER_SECRET_KEY: ${FECHNER_SECRET_KEY:?set it in .env}
  FECHNER_DATABASE_URL: postgresql://fechner:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/fechner
  FECHNER_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379
  FECHNER_STORAGE_URL: ${FECHNER_STORAGE_URL:-}
  FECHNER_CACHE_GB: ${FECHNER_CACHE_GB:-}
  # These are passed on only if .env sets them.
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_DEFAULT_REGION:
  AWS_ENDPOINT_URL:

x-fechner: &fechner
  <<: *service
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  stop_grace_period: 20s
  volumes: [home:/data]
  depends_on:
    web: {condition: service_healthy}

services:
  web:
    <<: *fechner
    build: {context: .., dockerfile: docker/Dockerfile, target: web}
    command: [serve]
    environment:
      <<: *environment
      FECHNER_JOBS: none
      FECHNER_WEB_PROCESSES: ${FECHNER_WEB_PROCESSES:-2}
      FECHNER_ADMIN_PASSWORD: ${FECHNER_ADMIN_PASSWORD:?set it in .env}
      FECHNER_PROXY_IPS: "*" # its port is not published, so only the proxy reaches it
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz', timeout=8)"]
      interval: 5s
      timeout: 10s
      start_period: 10m # for migrations
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}

  exports:
    <<: *fechner
    build: {context: .., dockerfile: docker/Dockerfile, target: web}
    command: [worker]
    environment:
      <<: *environment
      FECHNER_JOBS: exports

  trainer:
    <<: *fechner
    build: {context: .., dockerfile: docker/Dockerfile, target: trainer}
    command: [worker]
    shm_size: 2gb # for several processes that train one model
    cpu_shares: 256 # participants come first
    environment:
      <<: *environment
      FECHNER_JOBS: training

  proxy:
    <<: *service
    image: caddy:2
    command: [caddy, run, --config, /etc/caddy/Caddyfile]
    ports: ["80:80", "443:443"]
    environment:
      FECHNER_DOMAIN: ${FECHNER_DOMAIN}
      PROXY_OPTIONS: ${PROXY_OPTIONS:-}
      PROXY_UPSTREAMS: web:8000
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro, certificates:/data]

  postgres:
    <<: *service
    image: postgres:17
    # Errors would otherwise quote their statement, with its recruiter IDs.
    command: [postgres, -c, max_connections=300, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse]
    shm_size: 256mb
    ports: ["${PRIVATE_IP:-127.0.0.1}:5432:5432"]
    environment:
      POSTGRES_USER: fechner
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=fechner]
      interval: 2s
      start_period: 1m
    volumes: [database:/var/lib/postgresql/data]

  redis:
    <<: *service
    image: redis:7
    # It holds nothing that must last.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    ports: ["${PRIVATE_IP:-127.0.0.1}:6379:6379"]

volumes:
  home:
  database:
  certificates:
