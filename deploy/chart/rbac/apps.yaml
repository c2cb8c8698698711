# Permissions for deleting applications. That runs no Job, so it does not need the rules in common.yaml.
# The namespaced rules are granted in each of apps.namespaces.
# They use wildcards, because an application's objects and their dependents can be of any kind.
namespaced:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch, delete]
# These rules are read-only and cover no Secrets. They show which kinds exist, which webhooks call the app's Services, what
# its operators may change, and what happens to its volumes. Deleting such objects requires apps-cluster.yaml.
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
