# Permissions that a registry target needs in addition to common.yaml.
namespaced:
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get]
  # The worker sets the mode of the gates (the registry's proxy sidecars) in a ConfigMap, and they acknowledge it in a Lease.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, watch, create, update]
  # The worker reads a Secret if the registry's settings come from it. For a bucket, it also looks for such settings in the
  # Secrets of the namespace's other pods. A Job could mount any Secret anyway.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
# The worker lists workloads to find the images in use. Without these rules, a collection removes no manifest or tag.
cluster:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets, controllerrevisions]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
  # For a store on a host path or NFS, the worker finds the PVCs that lead to it, and the nodes that the registry can run on.
  - apiGroups: [""]
    resources: [persistentvolumes, nodes]
    verbs: [list]
