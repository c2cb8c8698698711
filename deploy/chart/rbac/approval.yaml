# Permissions for a target with approval, windows or limits. The namespaced rules are granted where approvals and overrides are written.
namespaced:
  # The worker reads the decisions, and deletes them once the operation has ended. It creates one only as a dry run, which
  # the admission policy must reject.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, create, delete]
  # An application has no object of its own for the Event that records an override.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
# The worker checks that the admission policy is Drydock's own, and that nobody has changed it since it asked for approval.
cluster:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get]
