# What a members target needs beyond common.yaml.
namespaced:
  # The guard notices a claim's deletion, and a retirement deletes the claim of an emptied member.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, delete]
  # The database's credentials.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  # Whether the whole workload is being deleted. In a Role, "namespaces" is only that Role's own.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
