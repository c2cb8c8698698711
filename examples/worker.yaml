# yaml-language-server: $schema=../deploy/worker.schema.json
# This example sets no image, so the worker takes it from DRYDOCK_IMAGE. docs/reference/configuration.md describes every field.
targets:
  registry:
    owner: platform
    registry:
      namespace: registry
      deployment: registry
      untaggedAfter: 30d
    schedules:
      - {name: nightly, cron: "0 3 * * *", timeZone: Europe/Berlin, workflow: RegistryGC}
