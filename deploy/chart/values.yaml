# An image built from this checkout's Dockerfile. The workers and the Jobs that they create run it.
image: ""
imagePullSecrets: []

# The "targets" and "apps" of the worker's configuration (see docs/configuration.md). For each target, the chart
# grants the worker the permissions from rbac/ in that target's namespace, which must already exist.
# A registry target gets the permissions for --stop only if it has allowStop: true.
targets: {}
apps: {}
# Also let "drydock app delete" remove cluster-scoped objects, such as CRDs.
appsClusterWide: false

taskQueue: drydock
# The number of workers. To run more than one, also set ledger.postgres.
replicas: 1
logLevel: info
resources:
  requests: {cpu: 50m, memory: 96Mi}
nodeSelector: {}
tolerations: []

# The name of a Secret whose key "config" holds a kubeconfig. Registry targets need it to ask other clusters
# which images are in use. The kubeconfig's current context must be this cluster.
kubeconfigSecret: ""

ledger:
  # The ledger is Drydock's database. It is SQLite on a volume, unless postgres names a Secret with a postgres:// URL.
  volume: {size: 1Gi, storageClass: null}
  postgres: {secret: "", key: url}

temporal:
  # If address is empty, the chart runs its own single-pod Temporal on SQLite, which has no authentication.
  address: ""
  namespace: default
  tls:
    enabled: false
    serverName: ""
    # A Secret with tls.crt and tls.key, for mutual TLS.
    clientSecret: ""
    # A Secret with ca.crt, if the server's certificate is not publicly trusted.
    caSecret: ""
  # The Secret and key that hold a Temporal API key. Setting one also turns TLS on.
  apiKey: {secret: "", key: key}
  bundled:
    image: docker.io/temporalio/temporal:1.7.0
    volume: {size: 2Gi, storageClass: null}
    resources:
      requests: {cpu: 100m, memory: 256Mi}
    # NetworkPolicy peers that may reach this Temporal besides the workers. Anyone who reaches it can start any operation.
    allowFrom: []

# The name of a Secret with the keys "url" (where to post an event when an operation ends) and "secret" (its signing key).
webhookSecret: ""
