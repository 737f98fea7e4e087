# Temporal on Postgres, a one-node Kubernetes, and a worker with examples/nightly-etl. For one person's machine.
#   docker compose up --build --detach
#   docker compose exec worker sparkdag run nightly-etl --wait
name: sparkdag

x-database: &database
  POSTGRES_USER: temporal
  POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:-temporal}

services:
  postgres:
    image: postgres:16.10
    restart: unless-stopped
    environment: *database
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that initialises the database listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 2s
      retries: 60

  temporal-schema:
    image: temporalio/admin-tools:1.31.0
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: temporal
      SQL_PASSWORD: *password
    volumes:
      - ./deploy/compose:/setup:ro
    entrypoint: [sh, /setup/temporal-schema.sh]

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      temporal-schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /setup/dynamic-config.yaml
    volumes:
      - ./deploy/compose:/setup:ro
    ports:
      - 127.0.0.1:7233:7233

  temporal-namespace:
    image: temporalio/admin-tools:1.31.0
    depends_on: [temporal]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: default
    volumes:
      - ./deploy/compose:/setup:ro
    entrypoint: [sh, /setup/temporal-namespace.sh]

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      temporal-namespace: { condition: service_completed_successfully }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      # The UI is served over plain HTTP, where some browsers drop a secure cookie and its buttons then fail.
      TEMPORAL_CSRF_COOKIE_INSECURE: "true"
    ports:
      - 127.0.0.1:8233:8080

  k3s:
    image: rancher/k3s:v1.34.1-k3s1
    restart: unless-stopped
    hostname: k3s
    # It runs containers inside its own.
    privileged: true
    command:
      - server
      - --disable=traefik,servicelb,metrics-server
      - --tls-san=k3s
      - --write-kubeconfig=/admin/kubeconfig
      # The example's executors ask for spot nodes.
      - --node-label=karpenter.sh/capacity-type=spot
    tmpfs: [/run, /var/run]
    ulimits: { nproc: 65535, nofile: { soft: 65535, hard: 65535 } }
    volumes:
      - k3s:/var/lib/rancher/k3s
      - k3s-node:/etc/rancher/node
      - admin-credentials:/admin
      # The example's hostPath volumes, where its config names them in the worker.
      - lake:/app/.sparkdag/lake
      - ./examples/nightly-etl/upstream:/app/upstream:ro
    ports:
      - 127.0.0.1:6443:6443
    healthcheck:
      test: [CMD, kubectl, --kubeconfig=/admin/kubeconfig, get, node/k3s]
      interval: 3s
      timeout: 10s
      retries: 100

  k3s-setup:
    image: alpine/k8s:1.34.1
    depends_on:
      k3s: { condition: service_healthy }
    environment:
      ADMIN_KUBECONFIG: /admin/kubeconfig
      WORKER_KUBECONFIG: /credentials/kubeconfig
      SERVER: https://k3s:6443
      WORKER_NAMESPACE: sparkdag
      JOB_NAMESPACE: spark
      LAKE: /lake
    volumes:
      - ./deploy:/deploy:ro
      - admin-credentials:/admin:ro
      - worker-credentials:/credentials
      - lake:/lake
    entrypoint: [sh, /deploy/compose/cluster.sh]

  worker:
    build: { context: ., dockerfile: worker/Dockerfile, target: example }
    restart: unless-stopped
    stop_grace_period: 60s
    depends_on:
      temporal-namespace: { condition: service_completed_successfully }
      k3s-setup: { condition: service_completed_successfully }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      KUBECONFIG: /credentials/kubeconfig
    volumes:
      - worker-credentials:/credentials:ro
      - logs:/app/.sparkdag/logs
    ports:
      - 127.0.0.1:9464:9464
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/readyz').then((answer) => process.exit(answer.ok ? 0 : 1))"]
      interval: 10s
      start_period: 60s

volumes:
  postgres:
  k3s:
  k3s-node:
  admin-credentials:
  worker-credentials:
  lake:
  logs:
