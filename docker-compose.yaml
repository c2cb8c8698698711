# Runs Temporal, its UI, PostgreSQL, and a Drydock worker that reaches your cluster through a kubeconfig:
#
#   POSTGRES_PASSWORD=... DRYDOCK_IMAGE=... DRYDOCK_KUBECONFIG=... DRYDOCK_CONFIG=./worker.yaml docker compose up --build
#
# DRYDOCK_IMAGE is an image of this checkout that the cluster can pull, and the kubeconfig must work from
# inside a container. Your shell's KUBECONFIG is not used, because the worker's schedules would then act on whichever
# cluster you had been working with. Temporal has no authentication here, so its ports are on loopback only.
name: drydock

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: drydock
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, drydock]
      interval: 2s
      retries: 30

  temporal:
    image: temporalio/auto-setup:1.29.1
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: drydock
      POSTGRES_PWD: ${POSTGRES_PASSWORD}
    ports: ["127.0.0.1:7233:7233"]
    depends_on:
      postgres: {condition: service_healthy}

  ui:
    # Older versions, such as 2.34, do not show the summaries of activities, and so not "NEEDS A PERSON".
    image: temporalio/ui:2.49.1
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ["127.0.0.1:8233:8080"]
    depends_on: [temporal]

  worker:
    build: .
    command: [worker, --config, /etc/drydock/worker.yaml, --kubeconfig, /etc/drydock/kubeconfig]
    # A kubeconfig is usually readable only by its owner, so set DRYDOCK_USER to that user's ID.
    user: ${DRYDOCK_USER:-1000}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      DRYDOCK_IMAGE: ${DRYDOCK_IMAGE:?name an image of drydock that the cluster can pull}
      DRYDOCK_LEDGER_URL: postgres://drydock@postgres/drydock?sslmode=disable
      PGPASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - ${DRYDOCK_CONFIG:?name a configuration file for the worker, such as ./worker.yaml}:/etc/drydock/worker.yaml:ro
      - ${DRYDOCK_KUBECONFIG:?name the kubeconfig of the cluster that the worker acts on}:/etc/drydock/kubeconfig:ro
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
      temporal: {condition: service_started}

volumes:
  postgres:
