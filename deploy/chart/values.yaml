# Drydock's image, which "drydock install" or this checkout's Dockerfile builds. The workers and their Jobs run it.
image: ""
imagePullPolicy: ""
imagePullSecrets: []

# The chart's objects are named after the release. nameOverride is appended to that name, and fullnameOverride replaces it.
# Changing either one later leaves the old volumes behind.
nameOverride: ""
fullnameOverride: ""

# The "targets" and "apps" of the worker's configuration (see docs/configuration.md). For each target, the chart
# grants the worker the permissions from rbac/ in that target's namespace, which must already exist.
# A registry target gets the permissions for --stop only if it has allowStop: true.
targets: {}
apps: {}
# Also let "drydock app delete" remove cluster-scoped objects, such as CRDs.
appsClusterWide: false

# What the CLI's questions call this cluster, for users whose current kubeconfig context is not this cluster's.
clusterName: ""

taskQueue: drydock
# The number of workers. To run more than one, also set ledger.postgres and temporal.address.
replicas: 1
logLevel: info
resources:
  requests: {cpu: 50m, memory: 96Mi}
# The default puts the workers on different nodes if it can.
topologySpreadConstraints: []
# These are added to the workers and to the uninstall hook.
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []
serviceAccount: {create: true, name: "", annotations: {}}

# These apply to all of the chart's pods, but not to executors, which follow their targets' pods.
commonLabels: {}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# Each field given here replaces that of the default, which meets the restricted Pod Security level as user 65532.
podSecurityContext: {}
securityContext: {}
# Leave the user and the groups to OpenShift. This is detected, unless the chart is rendered without the cluster.
openshift: false

# The name of a Secret whose key "config" holds a kubeconfig, as "drydock setup kubeconfig" prints it. Registry targets
# need it to ask other clusters which images are in use. In this cluster, the worker uses its own service account.
kubeconfigSecret: ""

ledger:
  # The ledger is Drydock's database. It is SQLite on a volume, unless postgres names a Secret with a postgres:// URL.
  volume: {size: 1Gi, storageClass: null}
  postgres: {secret: "", key: url}
  # How long ended operations are kept, such as 90d. By default they are kept for ever.
  keepFor: ""

temporal:
  # If address is empty, the chart runs its own Temporal on SQLite, in the worker's pod. It has no login, so it listens
  # only on loopback, and the CLI reaches it through the Kubernetes API, as "kubectl port-forward" does.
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
    # NetworkPolicy peers that may reach this Temporal over the network, and so start any operation.
    allowFrom: []
    # allowFrom needs this. It says that your cluster enforces NetworkPolicies; if it does not, every pod is let in.
    trustNetworkPolicy: false

# The name of a Secret with the keys "url" (where to post an event when an operation ends) and "secret" (its signing key).
webhookSecret: ""

# These two need the Prometheus Operator. Give them the labels by which your Prometheus selects such objects.
podMonitor:
  # Scrape the workers, and the gates in the namespaces of the registry targets.
  enabled: false
  labels: {}
  # The default is Prometheus's own.
  interval: ""
prometheusRule:
  # Load the alerts of alerts.yaml.
  enabled: false
  labels: {}
  # The names of alerts to leave out, such as one that you define with another threshold.
  without: []
