# pagemill on one host. Copy infra/env.example to .env first; docs/deployment.md has the steps.
name: pagemill

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  cap_drop: [ALL]
  logging:
    driver: local

x-check: &check
  interval: 20s
  timeout: 15s
  retries: 3
  start_period: 60s

x-settings: &settings
  PAGEMILL_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  PAGEMILL_DATABASE_URL: postgresql://pagemill:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/pagemill
  PAGEMILL_HOME: /var/lib/pagemill
  PAGEMILL_STORAGE_URL: /var/lib/pagemill/storage
  PAGEMILL_MODEL_DIR: /var/cache/pagemill/models
  PAGEMILL_ALLOWED_ROOTS: /data/in,/data/out${MORE_ROOTS:+,${MORE_ROOTS}}
  PAGEMILL_LOG_FORMAT: json

x-role: &role
  <<: *service
  build:
    context: .
    dockerfile: api/Dockerfile
  init: true
  user: ${RUN_AS:-1000:1000}
  environment: *settings
  # Any further PAGEMILL_* settings.
  env_file:
    - path: pagemill.env
      required: false
  volumes:
    - state:/var/lib/pagemill
    - cache:/var/cache/pagemill
    - type: bind
      source: ${INPUT_DIR:?set it in .env}
      target: /data/in
      read_only: true
      bind: { create_host_path: false }
    - type: bind
      source: ${OUTPUT_DIR:?set it in .env}
      target: /data/out
      bind: { create_host_path: false }
  depends_on:
    redis: { condition: service_healthy }
    postgres: { condition: service_healthy }
  # A worker lets its pages finish for 20 s.
  stop_grace_period: 40s

# Each worker has a fixed host name, since a device's history is kept under it.
x-worker: &worker
  <<: *role
  shm_size: 1gb
  healthcheck:
    <<: *check
    test: [CMD, pagemill, health, worker]
    # The first start downloads the models, and CUDA is slow to warm up.
    start_period: 10m

x-nvidia: &nvidia
  <<: *worker
  build: { context: ., dockerfile: workers/Dockerfile, target: cuda }
  command: [worker, --provider, cuda, --profile, "${WORKER_PROFILES:-standard,fast,accurate,medium}"]

services:
  redis:
    <<: *service
    image: redis:7.2
    user: redis
    command: [redis-server, /etc/redis/redis.conf, --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    volumes:
      - ./infra/redis/redis.conf:/etc/redis/redis.conf:ro
      - redis:/data
    # For producers that write to the stream pagemill:submit.
    ports: ["127.0.0.1:${REDIS_PORT:-6380}:6379"]
    healthcheck:
      <<: *check
      test: [CMD-SHELL, redis-cli -p 6379 ping | grep -q PONG]
      interval: 5s

  postgres:
    <<: *service
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: pagemill
      POSTGRES_DB: pagemill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    # Parallel queries need more than Docker's 64 MB.
    shm_size: 512mb
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *check
      # Over TCP, which the server that only sets the database up does not offer.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, pagemill]
      interval: 5s

  coordinator:
    <<: *role
    hostname: coordinator
    command: [coordinator]
    healthcheck:
      <<: *check
      test: [CMD, pagemill, health, coordinator]

  api:
    <<: *role
    command: [api, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *settings
      PAGEMILL_API_KEY: ${API_KEY:?set it in .env}
    ports: ["127.0.0.1:${API_PORT:-8000}:8000"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz')"]

  dashboard:
    <<: *role
    command: [dashboard, --host, 0.0.0.0, --port, "5555"]
    environment:
      <<: *settings
      PAGEMILL_DASHBOARD_PASSWORD: ${DASHBOARD_PASSWORD:?set it in .env}
    volumes: []
    ports: ["127.0.0.1:${DASHBOARD_PORT:-5555}:5555"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:5555/healthcheck')"]

  worker-cpu:
    <<: *worker
    hostname: worker-cpu
    build: { context: ., dockerfile: workers/Dockerfile, target: cpu }
    command: [worker, --provider, cpu, --profile, "${WORKER_PROFILES:-standard,fast,accurate,medium}"]
    scale: ${CPU_WORKERS:-1}

  # One service for each card. Containers do not see each other's device locks, so never name a card twice.
  worker-nvidia-0:
    <<: *nvidia
    profiles: [nvidia, nvidia-2]
    hostname: worker-nvidia-0
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, capabilities: [gpu], device_ids: ["${NVIDIA_GPU_0:-0}"] }]

  worker-nvidia-1:
    <<: *nvidia
    profiles: [nvidia-2]
    hostname: worker-nvidia-1
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, capabilities: [gpu], device_ids: ["${NVIDIA_GPU_1:-1}"] }]

  worker-vulkan:
    <<: *worker
    profiles: [vulkan]
    hostname: worker-vulkan
    build: { context: ., dockerfile: workers/Dockerfile, target: vulkan }
    command: [worker, --provider, webgpu, --profile, "${WORKER_PROFILES:-standard,fast,accurate,medium}"]
    # One render node alone, which pins the worker to that card.
    devices: ["${RENDER_NODE:-/dev/dri/renderD128}"]
    group_add: ["${RENDER_GID:-video}"]

  prometheus:
    <<: *service
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    user: nobody
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --web.listen-address=0.0.0.0:9090
    volumes:
      - ./infra/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    secrets: [dashboard_password]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *service
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    user: "472"
    environment:
      GF_SECURITY_ADMIN_USER: pagemill
      GF_SECURITY_ADMIN_PASSWORD: ${DASHBOARD_PASSWORD:?set it in .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/pagemill.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ./infra/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./infra/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: { condition: service_healthy }
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

secrets:
  dashboard_password:
    environment: DASHBOARD_PASSWORD

volumes:
  state:
  cache:
  redis:
  postgres:
  prometheus:
  grafana:
