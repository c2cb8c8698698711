# Permissions that a registry target needs for --stop. The chart grants them only if the target has allowStop: true.
namespaced:
  # This must stay the first rule. It is narrowed to the kind and the name of the target's own workload.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [patch]
  # The worker creates pods only as a dry run, to check that its admission policy rejects them. Creating Jobs allows as much.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  # The worker finds the registry's addresses, because a registry that serves its own image could not start again.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list]
cluster:
  # The worker creates an admission policy that keeps the registry's pods from starting during an operation.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, create, delete]
