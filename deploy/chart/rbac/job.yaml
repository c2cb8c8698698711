# Permissions that a job target needs in addition to common.yaml.
namespaced:
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, patch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, patch]
  # The worker creates pods only as a dry run, to check that its admission policy rejects them. Creating Jobs allows as much.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
# The worker creates an admission policy that stops other pods from mounting the target's PVCs during an operation.
cluster:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, create, delete]
