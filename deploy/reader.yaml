# A service account with which a Drydock worker in another cluster can see which images this cluster uses.
apiVersion: v1
kind: ServiceAccount
metadata: {name: drydock-reader, namespace: "$NAMESPACE"}
automountServiceAccountToken: false
---
# Kubernetes fills this Secret with a token that lasts until the Secret is deleted.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: drydock-reader
  namespace: "$NAMESPACE"
  annotations: {kubernetes.io/service-account.name: drydock-reader}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "$NAMESPACE:drydock-reader"}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets, controllerrevisions], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "$NAMESPACE:drydock-reader"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "$NAMESPACE:drydock-reader"}
subjects: [{kind: ServiceAccount, name: drydock-reader, namespace: "$NAMESPACE"}]
