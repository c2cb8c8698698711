# What a postgres target needs beyond common.yaml.
namespaced:
  - apiGroups: [apps]
    resources: [statefulsets, deployments]
    verbs: [get, patch]
  # Members of the same Patroni cluster in another StatefulSet.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, patch]
  # The members' claims, and the first of a StatefulSet that has never run.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, create]
  # Only as a dry run, to prove the policy. Whoever may create Jobs can create pods anyway.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  # Patroni's state.
  - apiGroups: [""]
    resources: [configmaps, endpoints]
    verbs: [get, create, patch]
  # The temporary repository host and its key. Whoever may create Jobs can mount any Secret anyway.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, create, delete]
  - apiGroups: [""]
    resources: [services, secrets]
    verbs: [get, create, delete]
# The policy that keeps other pods off the claims.
cluster:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, create, delete]
