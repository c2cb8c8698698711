# What a registry target needs beyond common.yaml.
namespaced:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get]
  # The admission, and the gates' acknowledgements.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, watch, create, update]
  # Read only where the registry's settings come from one. Whoever may create Jobs can mount them anyway.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
# Images in use. Without these, no manifest or tag is collected.
cluster:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
