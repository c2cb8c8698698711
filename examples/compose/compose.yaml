# A registry behind a gate on one machine, with no Kubernetes and no Temporal.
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
    # The registry's user: the official image runs as root.
    user: "0"
    networks: [default, behind-gate]
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["images:/var/lib/registry"]
    restart: unless-stopped
    stop_grace_period: 30s

  registry:
    image: registry:3
    # Publish no port here, and put no other service on this network: a push that passes the gate is not protected.
    networks: [behind-gate]
    environment:
      REGISTRY_HTTP_ADDR: ":5080"
      # With its cache on, the registry would claim to have blobs that were collected.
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
