# Permissions that a cache target needs in addition to common.yaml. They are cluster-wide, because a pod in any
# namespace can write to a node's directory, also through a PVC that is bound to a hostPath or local volume.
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
