# Configures the worker that "make up" starts. The image comes from DRYDOCK_IMAGE, and the database is drydock.db.
targets:
  demo:
    owner: platform
    registry:
      namespace: drydock-demo
      deployment: registry
      hosts: ["DEMO_REGISTRY"]
apps:
  namespaces: [default]
