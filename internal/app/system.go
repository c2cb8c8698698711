package app

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The ClusterRoles that the API server of Kubernetes 1.34 makes for itself. Neither their label nor the prefix
// "system:" identifies them, because add-ons such as CoreDNS and metrics-server copy those.
var (
	// boundRoles and controllerRoles each come with a ClusterRoleBinding of the same name.
	boundRoles = strings.Fields(`
		cluster-admin system:basic-user system:discovery system:kube-controller-manager system:kube-dns system:kube-scheduler
		system:monitoring system:node system:node-proxier system:public-info-viewer system:service-account-issuer-discovery
		system:volume-scheduler`)
	// The names of controllerRoles follow the prefix "system:controller:".
	controllerRoles = strings.Fields(`
		attachdetach-controller certificate-controller clusterrole-aggregation-controller cronjob-controller daemon-set-controller
		deployment-controller disruption-controller endpoint-controller endpointslice-controller endpointslicemirroring-controller
		ephemeral-volume-controller expand-controller generic-garbage-collector horizontal-pod-autoscaler job-controller
		legacy-service-account-token-cleaner namespace-controller node-controller persistent-volume-binder pod-garbage-collector
		pv-protection-controller pvc-protection-controller replicaset-controller replication-controller resource-claim-controller
		resourcequota-controller root-ca-cert-publisher route-controller selinux-warning-controller service-account-controller
		service-cidrs-controller service-controller statefulset-controller ttl-after-finished-controller ttl-controller
		validatingadmissionpolicy-status-controller volumeattributesclass-protection-controller`)
	unboundRoles = strings.Fields(`
		admin edit system:aggregate-to-admin system:aggregate-to-edit system:aggregate-to-view system:auth-delegator
		system:certificates.k8s.io:certificatesigningrequests:nodeclient
		system:certificates.k8s.io:certificatesigningrequests:selfnodeclient
		system:certificates.k8s.io:kube-apiserver-client-approver system:certificates.k8s.io:kube-apiserver-client-kubelet-approver
		system:certificates.k8s.io:kubelet-serving-approver system:certificates.k8s.io:legacy-unknown-approver system:heapster
		system:kube-aggregator system:kubelet-api-admin system:node-bootstrapper system:node-problem-detector
		system:persistent-volume-provisioner view`)
)

// isSystem reports whether Kubernetes has made an object for itself. Its own Roles and RoleBindings are all in
// namespaces where the worker never deletes.
func isSystem(kind schema.GroupKind, meta *metav1.ObjectMeta) bool {
	switch kind {
	case ClusterRole:
		return slices.Contains(unboundRoles, meta.Name) || isSystemRBAC(meta)
	case ClusterRoleBinding:
		return isSystemRBAC(meta)
	case APIService:
		return meta.Labels["kube-aggregator.kubernetes.io/automanaged"] != ""
	case Service, Endpoints, endpointSlice:
		return meta.Namespace == metav1.NamespaceDefault && meta.Name == "kubernetes"
	}
	return kind == schema.GroupKind{Kind: "Node"}
}

func isSystemRBAC(meta *metav1.ObjectMeta) bool {
	controller, ofController := strings.CutPrefix(meta.Name, "system:controller:")
	if slices.Contains(boundRoles, meta.Name) || (ofController && slices.Contains(controllerRoles, controller)) {
		return true
	}
	// Roles from other Kubernetes versions and feature gates are recognized by their field manager.
	byAPIServer := slices.ContainsFunc(meta.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == "kube-apiserver"
	})
	return byAPIServer && strings.HasPrefix(meta.Name, "system:")
}
