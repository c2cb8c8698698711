package app

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestGitOpsControllersAreRecognized(t *testing.T) {
	for want, meta := range map[string]metav1.ObjectMeta{
		"Argo CD application shop": {Annotations: map[string]string{"argocd.argoproj.io/tracking-id": "shop:/ConfigMap:shop/a"}},
		"Argo CD":                  {ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "argocd-controller"}}},
		"Flux HelmRelease shop":    {Labels: map[string]string{"helm.toolkit.fluxcd.io/name": "shop"}},
		"":                         {Labels: map[string]string{"app.kubernetes.io/instance": "shop"}},
	} {
		require.Equal(t, want, Describe(ConfigMap, &meta, "app_id").GitOps)
	}
}

func TestOnlyAValueThatAsksForItKeepsAnObject(t *testing.T) {
	for value, kept := range map[string]bool{"Delete=false": true, "Replace=true, delete=false": true, "Delete=confirm": false, "": false} {
		meta := metav1.ObjectMeta{Annotations: map[string]string{"argocd.argoproj.io/sync-options": value}}
		require.Equal(t, kept, Describe(ConfigMap, &meta, "app_id").Keep != "", value)
	}
}
