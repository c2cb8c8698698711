# What a cache target needs beyond common.yaml. A writer of a node's directory can be in any namespace,
# and can reach it through a claim on a hostPath or local volume.
namespaced: []
cluster:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list]
