package app

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func terminating(o *Object) { o.Terminating = true }

func TestWhatAStayingWorkloadUsesIsKept(t *testing.T) {
	for name, c := range map[string]struct {
		set  func(*scene)
		user string
	}{
		"another app's Deployment": {func(s *scene) { s.other(deployment, "it", mounting("data-db-0")) }, "Deployment.apps shop/it"},
		"the app's own, kept":      {func(s *scene) { s.named(deployment, "it", marked, mounting("data-db-0")) }, "Deployment.apps shop/it"},
		"an operator's pod that restarts": {func(s *scene) {
			s.other(widget, "it")
			s.other(Pod, "pod", runBy("it"), terminating, mounting("data-db-0"))
		}, "Widget.example.com shop/it"},
		"a StatefulSet with no pod": {
			func(s *scene) { s.other(statefulSet, "db").ClaimPrefixes = []string{"data-db-"} }, "StatefulSet.apps shop/db",
		},
		"a StatefulSet with a shorter name": {func(s *scene) { s.other(statefulSet, "x").ClaimPrefixes = []string{"data-"} }, ""},
		"a Job that has finished":           {func(s *scene) { s.other(job, "it", mounting("data-db-0")).Finished = true }, ""},
		"a Deployment that is terminating": {func(s *scene) {
			s.other(deployment, "it", terminating, mounting("data-db-0"))
			s.other(Pod, "pod", runBy("it"), mounting("data-db-0"))
		}, ""},
		"a pod of the app's": {func(s *scene) { s.other(Pod, "pod", runBy("web"), mounting("data-db-0")) }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			s.named(deployment, "web", mounting("data-db-0"))
			s.storage("data-db-0", "disk.example.com", "Delete")
			approved := s.plan().Entries
			c.set(s)
			plan, objections := s.plan(), Guard(s.world(), approved, 1)
			if c.user == "" {
				require.Equal(t, api.AppPlanned, entry(t, plan, "data-db-0").State)
				require.Empty(t, objections)
				return
			}
			require.Equal(t, "it is used by "+c.user+", which stays", entry(t, plan, "data-db-0").Reason)
			require.Empty(t, plan.Report.Volumes)
			require.Equal(t, []string{"PersistentVolumeClaim shop/data-db-0 is now used by " + c.user + ", which stays"}, objections)
			require.Empty(t, Guard(s.world(), plan.Entries, 1))
		})
	}
}

func TestAStayingWorkloadKeepsItsPermissionsAndTheOwnersOfWhatItUses(t *testing.T) {
	s := newScene()
	theirs := s.other(deployment, "theirs")
	s.permit(theirs, widget)
	s.named(widget, "certificate")
	theirs.Uses = append(theirs.Uses, s.other(Secret, "tls", runBy("certificate")).Key)
	plan := s.plan()
	require.Equal(t, map[api.AppState]int{api.AppKept: 5}, plan.Report.Counts)
	require.Contains(t, entry(t, plan, "tls").Reason, "shop/theirs")
}

func TestAFluxResourceStaysIfItsControllerWouldDeleteWhatIsKept(t *testing.T) {
	for mark, want := range map[string]api.AppState{
		"@helm.sh/resource-policy=keep":              api.AppKept,
		"kustomize.toolkit.fluxcd.io/prune=disabled": api.AppPlanned,
	} {
		s := newScene()
		kind := pruning[kustomization].kind
		s.Kinds[kind] = Kind{Resource: kind.WithVersion("v1").GroupVersion().WithResource("kustomizations"), Namespaced: true}
		s.named(kind, "shop", finalized("finalizers.fluxcd.io", ""))
		s.named(Claim, "data", with(mark, "kustomize.toolkit.fluxcd.io/name=shop", "kustomize.toolkit.fluxcd.io/namespace=shop"))
		require.Equal(t, want, entry(t, s.plan(), "shop").State, mark)
	}
}
