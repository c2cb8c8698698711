# Extra permissions for deleting an application's cluster-scoped objects. The chart grants them if appsClusterWide is true.
namespaced: []
cluster:
  # A CRD's instances and a cluster-scoped object's dependents can be of any kind and anywhere. The worker
  # asks only for their metadata, but RBAC cannot say so: this rule lets it read every Secret.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
  # The kinds are listed one by one, because a wildcard would allow deletes in every namespace. Add your own rule for an
  # app's cluster-scoped custom resources. A Namespace is covered by the Role that apps.yaml puts in it.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [delete]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - validatingwebhookconfigurations
      - mutatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
    verbs: [delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    verbs: [delete]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [delete]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csidrivers]
    verbs: [delete]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [delete]
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses]
    verbs: [delete]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [delete]
