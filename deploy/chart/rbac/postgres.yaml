# Permissions that a postgres target needs in addition to common.yaml.
namespaced:
  - apiGroups: [apps]
    resources: [statefulsets, deployments]
    verbs: [get, patch]
  # The worker looks for members of the same Patroni cluster in other StatefulSets.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, patch]
  # The worker lists the members' PVCs, and creates the first PVC of a StatefulSet that has never run.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, create]
  # The worker creates pods only as a dry run, to check that its admission policy rejects them. Creating Jobs allows as much.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  # Patroni keeps its cluster state in these objects, and a restore must update it.
  - apiGroups: [""]
    resources: [configmaps, endpoints]
    verbs: [get, create, patch]
  # A restore can run a temporary pgBackRest repository host, with its key in a Secret. A Job could mount any Secret anyway.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, create, delete]
  - apiGroups: [""]
    resources: [services, secrets]
    verbs: [get, create, delete]
# The worker creates an admission policy that stops other pods from mounting the target's PVCs during an operation.
cluster:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, create, delete]
