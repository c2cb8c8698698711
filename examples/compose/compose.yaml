# A registry behind a gate on one machine, with no Kubernetes and no Temporal.
#
#   docker compose up --detach --build
#   docker compose exec gate drydock registry gc --root /var/lib/registry
services:
  gate:
    build: ../..
    entrypoint: [/usr/local/bin/drydock]
    command: [gate, --root=/var/lib/registry, "--upstream=http://127.0.0.1:5080", "--listen=:5000"]
    # The registry's user: the official image runs as root.
    user: "0"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["images:/var/lib/registry"]
    restart: unless-stopped
    stop_grace_period: 30s

  registry:
    image: registry:3
    # It shares the gate's network and listens on loopback, so no client can pass the gate.
    network_mode: service:gate
    depends_on:
      gate: {condition: service_started, restart: true}
    environment:
      REGISTRY_HTTP_ADDR: 127.0.0.1:5080
      # With its cache on, the registry would claim to have blobs that were collected.
      REGISTRY_STORAGE_CACHE_BLOBDESCRIPTOR: disabled
    volumes: ["images:/var/lib/registry"]
    restart: unless-stopped

volumes:
  images:
