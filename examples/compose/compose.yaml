# Runs a registry behind Drydock's gate (a proxy) on one machine, without Kubernetes or Temporal.
#
#   docker compose up --detach --build
#   docker compose exec gate drydock registry gc --root /var/lib/registry
#
# Each container has a network namespace of its own, so either can restart while the other runs.
services:
  gate:
    build: ../..
    entrypoint: [/usr/local/bin/drydock]
    command: [gate, --root=/var/lib/registry, "--upstream=http://registry:5080", "--listen=:5000"]
    # The gate must run as the same user as the registry, and the official registry image runs as root.
    user: "0"
    networks: [default, behind-gate]
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["images:/var/lib/registry"]
    restart: unless-stopped
    stop_grace_period: 30s

  registry:
    image: registry:3
    # Publish no port here, and put no other service on this network: a push that bypasses the gate can lose blobs.
    networks: [behind-gate]
    environment:
      REGISTRY_HTTP_ADDR: ":5080"
      # With this cache on, the registry would tell clients that it still has blobs that were collected.
      REGISTRY_STORAGE_CACHE_BLOBDESCRIPTOR: disabled
    volumes: ["images:/var/lib/registry"]
    restart: unless-stopped

networks:
  behind-gate:
    internal: true
    driver_opts:
      # The host gets no address on this network, so its own processes cannot reach the registry either.
      com.docker.network.bridge.inhibit_ipv4: "true"

volumes:
  images:
