# yaml-language-server: $schema=../deploy/worker.schema.json
# The image comes from DRYDOCK_IMAGE here. docs/configuration.md has every field.
targets:
  registry:
    owner: platform
    registry:
      namespace: registry
      deployment: registry
      hosts: [registry.example.com]
    schedules:
      - {name: nightly, cron: "0 3 * * *", timeZone: Europe/Berlin, workflow: RegistryGC}
