# The worker of "make up". Its image comes from DRYDOCK_IMAGE, and its ledger is drydock.db beside this file.
targets:
  demo:
    owner: platform
    registry:
      namespace: drydock-demo
      deployment: registry
      hosts: ["DEMO_REGISTRY"]
apps:
  namespaces: [default]
