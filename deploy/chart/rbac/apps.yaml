# What deleting applications needs. It runs no Job, so it needs nothing of common.yaml.
# The namespaced rules are granted in each of apps.namespaces.
# An application can be made of any kind, and a dependent of any kind can hang on it.
namespaced:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch, delete]
# Read only, and nothing secret: which kinds exist, which webhooks call the app's Services, what its
# operators may change, and what becomes of its volumes. Deleting any of these takes apps-cluster.yaml.
cluster:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, watch]
