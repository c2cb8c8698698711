# Permissions that a members target needs in addition to common.yaml.
namespaced:
  # The worker watches for the deletion of a member's PVC, and deletes the PVC of a member whose data it has moved away.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, delete]
  # The worker reads the database's credentials from a Secret.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  # The worker checks whether the StatefulSet or its namespace is being deleted. A Role covers only its own namespace.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
