# An image built from this checkout's Dockerfile. Workers and executors run it.
image: ""
imagePullSecrets: []

# The worker's targets and apps, as in docs/configuration.md. The chart grants each kind of target its
# rules (the files in rbac/) in that target's namespace, which must exist.
targets: {}
apps: {}
# Also let "drydock app delete" remove cluster-scoped objects, such as CRDs.
appsClusterWide: false

taskQueue: drydock
# More than one needs ledger.postgres.
replicas: 1
logLevel: info
resources:
  requests: {cpu: 50m, memory: 96Mi}
nodeSelector: {}
tolerations: []

# A Secret with the key "config": a kubeconfig, for targets that ask other clusters which images are in
# use. Its current context must be this cluster.
kubeconfigSecret: ""

ledger:
  # SQLite on a volume, unless postgres names a Secret whose key holds a postgres:// URL.
  volume: {size: 1Gi, storageClass: null}
  postgres: {secret: "", key: url}

temporal:
  # With no address, the chart runs a single-pod Temporal on SQLite. It has no authentication.
  address: ""
  namespace: default
  tls:
    enabled: false
    serverName: ""
    # A Secret with tls.crt and tls.key, for mutual TLS.
    clientSecret: ""
    # A Secret with ca.crt, if the server's certificate is not publicly trusted.
    caSecret: ""
  # An API key turns TLS on.
  apiKey: {secret: "", key: key}
  bundled:
    image: docker.io/temporalio/temporal:1.7.0
    volume: {size: 2Gi, storageClass: null}
    resources:
      requests: {cpu: 100m, memory: 256Mi}
    # NetworkPolicy peers that may reach it besides the workers. Whoever can reach it can start any operation.
    allowFrom: []

# A Secret with the keys "url" and "secret", for completion events.
webhookSecret: ""
