# Permissions for keeping what "drydock app undo" needs. The undo itself creates objects with the caller's kubeconfig.
# The namespaced rules are granted in apps.undoNamespace, or else in the worker's own namespace. A worker outside the cluster
# that has no apps.undoNamespace needs them in each of apps.namespaces.
namespaced:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, list, delete]
# A volume is held by marking it and setting its reclaim policy to Retain. Grant this only together with the admission
# policy in holds.yaml, which "drydock setup holds" prints.
cluster:
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [patch]
