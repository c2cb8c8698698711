package app

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drydock-ops/drydock/api"
)

func TestGitOpsControllersAreRecognized(t *testing.T) {
	for want, meta := range map[string]metav1.ObjectMeta{
		"Argo CD application shop": {
			Namespace: "shop", Name: "a", Annotations: map[string]string{"argocd.argoproj.io/tracking-id": "shop:/ConfigMap:shop/a"},
		},
		"Argo CD":               {ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "argocd-controller"}}},
		"Flux HelmRelease shop": {Labels: map[string]string{"helm.toolkit.fluxcd.io/name": "shop"}},
		"":                      {Labels: map[string]string{"app.kubernetes.io/instance": "shop"}},
	} {
		require.Equal(t, want, Describe(ConfigMap, &meta, "app_id").GitOps)
	}
}

func TestOnlyAMarkThatAsksForItKeepsAnObject(t *testing.T) {
	for mark, kept := range map[string]bool{
		"@helm.sh/resource-policy= Keep\n":                            true,
		"@helm.sh/resource-policy=delete":                             true,
		"@helm.sh/resource-policy=retain":                             true,
		"@helm.sh/resource-policy=":                                   true,
		"helm.sh/resource-policy=keep":                                false,
		"@argocd.argoproj.io/sync-options=Replace=true, delete=false": true,
		"@argocd.argoproj.io/sync-options=Prune=false,":               true,
		"@argocd.argoproj.io/sync-options=Delete=confirm":             false,
		"@argocd.argoproj.io/sync-options=PruneLast=false":            false,
		"@argocd.argoproj.io/sync-options=":                           false,
		"@kustomize.toolkit.fluxcd.io/prune=disabled":                 true,
		"kustomize.toolkit.fluxcd.io/prune=Disabled":                  true,
		"kustomize.toolkit.fluxcd.io/prune=enabled":                   false,
		"@kustomize.toolkit.fluxcd.io/reconcile=disabled":             true,
		"kustomize.toolkit.fluxcd.io/reconcile=disabled":              true,
		"@kustomize.toolkit.fluxcd.io/ssa=Ignore":                     true,
		"kustomize.toolkit.fluxcd.io/ssa=ignore":                      true,
		"@kustomize.toolkit.fluxcd.io/ssa=IfNotPresent":               false,
		"@kapp.k14s.io/delete-strategy=orphan":                        true,
		"@kapp.k14s.io/delete-strategy=":                              false,
		"@kapp.k14s.io/exists=":                                       true,
		"@kapp.k14s.io/noop=":                                         true,
		"@cli-utils.sigs.k8s.io/on-remove=keep":                       true,
		"@client.lifecycle.config.k8s.io/deletion=detach":             true,
	} {
		s := newScene()
		s.named(Namespace, "shop")
		s.named(CRD, widgets)
		s.named(ConfigMap, "owner")
		s.named(widget, "it", with(mark, "controller=ConfigMap/owner"))
		require.Equal(t, kept, s.plan().Report.Counts[api.AppKept] == 4, mark)
		require.Equal(t, !kept, s.plan().Report.Counts[api.AppPlanned] == 4, mark)
	}
}

func TestAMarkCountsUnlessAControllerHasCopiedIt(t *testing.T) {
	for _, c := range []struct {
		kind       schema.GroupKind
		controller string
		kept       bool
	}{
		{Pod, "ReplicaSet", false}, {replicaSet, "Deployment", false}, {controllerRevision, "StatefulSet", false}, {job, "CronJob", false},
		{job, "Widget", true}, {statefulSet, "Widget", true}, {Claim, "StatefulSet", true},
	} {
		o := newScene().other(c.kind, "it", with("@helm.sh/resource-policy=keep", "controller="+c.controller+"/owner"))
		require.Equal(t, c.kept, o.Keep != "", "%v", c)
	}
}

func TestAMarkInTheManifestAloneKeepsAnObject(t *testing.T) {
	s := newScene()
	s.named(Namespace, "shop")
	s.named(ConfigMap, "settings")
	s.named(Claim, "data")
	s.input.Wanted[2].Ref.Keep = true
	for range 2 {
		plan := s.plan()
		require.Equal(t, map[api.AppState]int{api.AppKept: 2, api.AppPlanned: 1}, plan.Report.Counts)
		require.Equal(t, "its manifest marks it to be kept", entry(t, plan, "data").Reason)
		s.input.Wanted = Again(s.Catalog, plan.Entries)
	}
}

func TestAKeptObjectThatGainsAnOwnerStopsThatOwnersDeletion(t *testing.T) {
	s := newScene()
	s.named(deployment, "web")
	key := s.named(Secret, "key")
	s.input.Wanted[1].Ref.Keep = true
	approved := s.plan().Entries
	runBy("web")(key)
	require.Contains(t, Some(Guard(s.world(), approved, 1)), "Secret shop/key")
}

func TestANewMarkOnAVolumeStopsItsClaimsDeletion(t *testing.T) {
	s := newScene()
	_, volume := s.storage("data", "", "Delete")
	approved := s.plan().Entries
	marked(volume)
	require.Contains(t, Some(Guard(s.world(), approved, 1)), "would destroy PersistentVolume data-volume, which is now marked")
}
