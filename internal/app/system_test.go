package app

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestOnlyKubernetesOwnObjectsAreRefused(t *testing.T) {
	const bootstrapped, automanaged = "kubernetes.io/bootstrapping=rbac-defaults", "kube-aggregator.kubernetes.io/automanaged=true"
	for _, c := range []struct {
		kind    schema.GroupKind
		name    string
		mark    string
		refused bool
	}{
		{ClusterRole, "shop", bootstrapped, false},
		{ClusterRole, "system:coredns", bootstrapped, false},
		{ClusterRole, "system:controller:shop", bootstrapped, false},
		{ClusterRole, "job-controller", bootstrapped, false},
		{ClusterRoleBinding, "view", bootstrapped, false},
		{ClusterRoleBinding, "system:auth-delegator", bootstrapped, false},
		{Role, "admin", bootstrapped, false},
		{ServiceAccount, "shop", bootstrapped, false},
		{Service, "kubernetes", automanaged, false},
		{ClusterRole, "view", "", true},
		{ClusterRole, "system:auth-delegator", "manager=helm", true},
		{ClusterRoleBinding, "cluster-admin", "", true},
		{ClusterRoleBinding, "system:controller:job-controller", "", true},
		{ClusterRole, "system:of-a-later-version", "manager=kube-apiserver", true},
		{APIService, "v1.apps", automanaged, true},
	} {
		s := newScene()
		s.named(c.kind, c.name, with(c.mark))
		require.Equal(t, c.refused, len(s.plan().Obstacles) > 0, "%v", c)
	}

	s := newScene()
	s.serve(s.named(deployment, "metrics"), s.named(APIService, "v1.metrics.example.com", with(automanaged)))
	require.Empty(t, s.plan().Obstacles)
}
