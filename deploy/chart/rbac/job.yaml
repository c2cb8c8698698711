# What a job target needs beyond common.yaml.
namespaced:
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, patch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, patch]
  # Only as a dry run, to prove the policy. Whoever may create Jobs can create pods anyway.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
# The policy that keeps other pods off the claims.
cluster:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, create, delete]
