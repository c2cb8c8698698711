package cache

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/activities"
	kubecache "github.com/drydock-ops/drydock/kube/cache"
)

func TestCacheExecutorHasTheBuildersSELinuxLevel(t *testing.T) {
	source := newWorld(t).builder
	executor := &target{nodeSpec: nodeSpec{Config: config}, op: &activities.Operation{}}
	level := func() string {
		return executor.pod(source, kubecache.Location{}).Spec.SecurityContext.SELinuxOptions.Level
	}

	source.Spec.SecurityContext = &corev1.PodSecurityContext{SELinuxOptions: &corev1.SELinuxOptions{Level: "s0:c1,c2"}}
	require.Equal(t, "s0:c1,c2", level())

	source.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{SELinuxOptions: &corev1.SELinuxOptions{Level: "s0:c3,c4"}}
	require.Equal(t, "s0:c3,c4", level())
}
