package app

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func release(namespace, name string) []string {
	return []string{"@meta.helm.sh/release-name=" + name, "@meta.helm.sh/release-namespace=" + namespace}
}

func fluxLabels(controller, name string) []string {
	return []string{controller + ".toolkit.fluxcd.io/name=" + name, controller + ".toolkit.fluxcd.io/namespace=flux-system"}
}

func by(marks ...[]string) func(*Object) { return with(slices.Concat(marks...)...) }

// tools gives the marks that each tool sets for a deployer of a name.
var tools = map[string]func(name string) []string{
	"Helm":                 func(name string) []string { return release("shop", name) },
	"Flux Kustomization":   func(name string) []string { return fluxLabels("kustomize", name) },
	"Flux HelmRelease":     func(name string) []string { return append(fluxLabels("helm", name), release("shop", "shop-"+name)...) },
	"Argo CD's annotation": func(name string) []string { return []string{"@argocd.argoproj.io/tracking-id=" + name + ":$SELF"} },
	"Argo CD's label":      func(name string) []string { return []string{"argocd.argoproj.io/instance=team_" + name} },
	"Argo CD's old label": func(name string) []string {
		return []string{"app.kubernetes.io/instance=" + name, "manager=argocd-controller"}
	},
	"kapp":      func(name string) []string { return []string{"kapp.k14s.io/app=" + name} },
	"ApplySet":  func(name string) []string { return []string{"applyset.kubernetes.io/part-of=" + name} },
	"cli-utils": func(name string) []string { return []string{"@config.k8s.io/owning-inventory=" + name} },
}

// outside returns the names of the objects that need --cascade. It also checks that a second look at the plan agrees.
func outside(t *testing.T, s *scene) (names []string) {
	t.Helper()
	plan := s.plan()
	for _, e := range plan.Entries {
		if e.Outside {
			names = append(names, e.Name)
		}
	}
	require.Empty(t, Guard(s.world(), plan.Entries, 1))
	again := s.input
	again.Wanted = Again(s.Catalog, plan.Entries)
	require.Equal(t, plan.Report.Shares, Make(s.world(), again).Report.Shares)
	return names
}

func TestAnAdoptedObjectIsAnotherApps(t *testing.T) {
	for first, ours := range tools {
		for second, theirs := range tools {
			for _, oldMarksStay := range []bool{true, false} {
				if oldMarksStay && first != second && first[:4] == "Argo" && second[:4] == "Argo" {
					continue // Argo CD reads only one of its marks.
				}
				t.Run(fmt.Sprint(first, " to ", second, oldMarksStay), func(t *testing.T) {
					s := newScene()
					s.named(ConfigMap, "settings", by(ours("shop")))
					marks := theirs("new")
					if oldMarksStay {
						marks = slices.Concat(ours("shop"), []string{"app_id=shop"}, marks)
					}
					for _, name := range []string{"a", "b", "c"} {
						s.named(Claim, name, by(marks))
					}
					require.Subset(t, outside(t, s), []string{"a", "b", "c"})
					require.Contains(t, entry(t, s.plan(), "a").App, "new")
				})
			}
		}
	}
}

func TestAnOrdinaryInstallationIsDeletedWhole(t *testing.T) {
	for tool, marks := range tools {
		for _, name := range []string{"shop", "named-otherwise"} {
			for _, selected := range []bool{false, true} {
				t.Run(fmt.Sprint(tool, " ", name, selected), func(t *testing.T) {
					s := newScene()
					s.input.Namespace, s.input.Selected = "shop", selected
					s.named(CRD, widgets)
					s.named(job, "hook", with("@helm.sh/hook=post-install"))
					s.named(ClusterRole, "reader", by(marks(name)))
					s.named(deployment, "web", by(marks(name)))
					s.other(replicaSet, "web-1", by(marks("an-earlier-owner"), []string{"controller=Deployment/web"}))
					s.named(Service, "front", by(marks(name)))
					s.other(Endpoints, "front-addresses", by(marks("neighbour")))
					s.named(statefulSet, "db", by(marks(name))).ClaimPrefixes = []string{"data-db-"}
					s.other(Claim, "data-db-0", by(marks(name)))
					s.other(ConfigMap, "neighbour", by(marks("neighbour")))
					s.record("shop", "unrelated")
					s.other(ConfigMap, "unrelated", by(release("shop", "unrelated")))
					require.Empty(t, outside(t, s))
				})
			}
		}
	}
}

func TestWhichDeployersAreTheApps(t *testing.T) {
	labelled := []string{"app_id=shop"}
	for name, c := range map[string]struct {
		set     func(*scene)
		outside []string
	}{
		"the only object is adopted": {func(s *scene) {
			s.record("shop", "shop")
			s.named(Claim, "data", by(release("shop", "new")))
		}, []string{"data"}},
		"the only object is adopted, and the app is not named after its release": {func(s *scene) {
			s.record("shop", "old")
			s.named(Claim, "data", by(release("shop", "new"), labelled))
		}, []string{"data"}},
		"the only object is a part of another release": {func(s *scene) {
			s.named(Claim, "data", by(release("shop", "new")))
			s.other(deployment, "theirs", by(release("shop", "new")))
		}, []string{"data"}},
		"the only object is adopted by another tool": {func(s *scene) {
			s.named(Claim, "data", by(release("shop", "shop"), fluxLabels("kustomize", "new")))
			s.other(deployment, "theirs", by(fluxLabels("kustomize", "new")))
		}, []string{"data"}},
		"the only object is adopted from a release that Flux installed": {func(s *scene) {
			s.record("shop", "shop")
			s.named(Claim, "data", by(release("shop", "new"), fluxLabels("helm", "shop")))
		}, []string{"data"}},
		"an app that was applied by hand": {func(s *scene) {
			s.named(deployment, "web")
			s.named(Claim, "data", by(release("shop", "new")))
		}, []string{"data"}},
		"two releases, and neither has the app's name": {func(s *scene) {
			s.named(ConfigMap, "settings", by(release("shop", "old")))
			s.named(Claim, "data", by(release("shop", "new")))
		}, []string{"settings", "data"}},
		"two releases, and the source has all of one": {func(s *scene) {
			s.named(ConfigMap, "settings", by(release("shop", "old")))
			s.named(Claim, "data", by(release("shop", "new")))
			s.other(deployment, "theirs", by(release("shop", "new")))
		}, []string{"data"}},
		"a release of the same name in another namespace": {func(s *scene) {
			s.named(ConfigMap, "settings", by(release("shop", "shop")))
			s.named(ClusterRole, "reader", by(release("staging", "shop")))
		}, []string{"reader"}},
		"a release of the same name has the only object": {func(s *scene) {
			s.input.Namespace = "shop"
			s.record("shop", "shop")
			s.named(ClusterRole, "reader", by(release("staging", "shop")))
		}, []string{"reader"}},
		"a release of the same name has an object with the label": {func(s *scene) {
			s.input.Namespace, s.input.Selected = "shop", true
			s.named(ConfigMap, "settings", by(release("shop", "shop"), labelled))
			s.named(ClusterRole, "reader", by(release("staging", "shop"), labelled))
		}, []string{"reader"}},
		"a label that the adopter did not remove": {func(s *scene) {
			s.input.Selected = true
			s.named(ConfigMap, "settings", by(release("shop", "shop"), labelled))
			s.named(Claim, "data", by(release("shop", "new"), labelled))
			s.other(deployment, "theirs", by(release("shop", "new")))
		}, []string{"data"}},
		"what would go with the app's objects": {func(s *scene) {
			s.named(CRD, widgets)
			s.named(statefulSet, "db", by(release("shop", "shop")))
			s.other(widget, "instance", by(release("shop", "new"), labelled))
			s.other(Secret, "dependent", by(release("shop", "new"), []string{"controller=StatefulSet/db"}))
			_, volume := s.storage("data", "", "Delete")
			by(release("shop", "new"))(volume)
		}, []string{"instance", "dependent", "data-volume"}},
		"what passes for a namespace's own": {func(s *scene) {
			s.named(Namespace, "shop")
			s.record("shop", "shop")
			s.record("shop", "new")
			s.other(lease, "leader")
			s.other(lease, "theirs", by(release("shop", "new")))
			s.other(ServiceAccount, "default", by(release("shop", "new")))
		}, []string{"sh.helm.release.v1.new.v1", "theirs", "default"}},
		"kapp's record gives its app's name": {func(s *scene) {
			s.other(ConfigMap, "change", with("kapp.k14s.io/app-change-app=shop", "kapp.k14s.io/app-change-app-label=1"))
			s.named(ConfigMap, "settings", with("kapp.k14s.io/app=1"))
			s.named(Claim, "data", with("kapp.k14s.io/app=2"))
		}, []string{"data"}},
		"an ApplySet's parent gives its name": {func(s *scene) {
			s.other(Secret, "shop", with("applyset.kubernetes.io/id=applyset-a-v1"))
			s.named(Claim, "data", with("applyset.kubernetes.io/part-of=applyset-b-v1"))
		}, []string{"data"}},

		"a release whose record is in another namespace": {set: func(s *scene) {
			s.input.Namespace = "shop"
			s.named(ConfigMap, "settings", by(release("ops", "shop")))
			s.named(Secret, "made-by-hand")
		}},
		"a release that Flux names otherwise": {set: func(s *scene) {
			s.named(CRD, widgets, by(fluxLabels("helm", "store")))
			s.named(ConfigMap, "settings", by(release("shop", "shop"), fluxLabels("helm", "store")))
			s.other(ConfigMap, "left-out", by(release("shop", "shop"), fluxLabels("helm", "store")))
		}},
		"a release that Argo CD has taken over": {set: func(s *scene) {
			s.named(ConfigMap, "settings", by(release("shop", "shop"), tools["Argo CD's annotation"]("production")))
		}},
		"one of a Kustomization's many apps": {set: func(s *scene) {
			s.named(ConfigMap, "settings", by(fluxLabels("kustomize", "apps")))
			s.other(ConfigMap, "billing", by(fluxLabels("kustomize", "apps")))
		}},
		"a release, and what Flux applied beside it, by label": {set: func(s *scene) {
			s.input.Selected = true
			s.named(ConfigMap, "settings", by(release("shop", "shop"), labelled))
			s.named(ConfigMap, "database", by(release("shop", "shop-db"), labelled))
			s.named(Secret, "values", by(fluxLabels("kustomize", "apps"), labelled))
			s.other(Secret, "billing", by(fluxLabels("kustomize", "apps")))
		}},
		"a labelled part of a large release": {set: func(s *scene) {
			s.named(ConfigMap, "settings", by(release("shop", "platform"), labelled))
			s.other(ConfigMap, "billing", by(release("shop", "platform")))
		}},
		"a tracking ID that was copied": {set: func(s *scene) {
			s.named(ConfigMap, "settings")
			s.named(Secret, "copy", with("@argocd.argoproj.io/tracking-id=certificates:/Secret:issuer/original"))
		}},
		"an instance label that only a chart has set": {set: func(s *scene) {
			s.named(ConfigMap, "settings", with("app.kubernetes.io/instance=shop"))
			s.named(Secret, "key", with("app.kubernetes.io/instance=database"))
		}},
		"a release that an operator makes": {set: func(s *scene) {
			s.named(widget, "cache", by(release("shop", "shop")))
			s.other(Service, "made", by(release("shop", "cache"), []string{"controller=Widget/cache"}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			c.set(s)
			require.ElementsMatch(t, c.outside, outside(t, s))
		})
	}
}

func TestAnAdoptionAfterThePlanStopsIt(t *testing.T) {
	for tool, marks := range tools {
		for _, before := range [][]string{nil, marks("shop")} {
			s := newScene()
			claim := s.named(Claim, "data", by(before))
			stored, err := json.Marshal(s.plan().Entries)
			require.NoError(t, err)
			var approved []Entry
			require.NoError(t, json.Unmarshal(stored, &approved))

			by(marks("new"))(claim)
			s.input.Wanted = Again(s.Catalog, approved)
			require.Contains(t, Some(Guard(s.world(), approved, 1)), "shop/data now belongs to", tool)
			require.Contains(t, Some(Beyond(s.world(), approved, s.plan().Entries)), "shop/data now belongs to", tool)
		}
	}
}

func TestANewDependentOfAnotherDeployerStopsThePlan(t *testing.T) {
	s := newScene()
	s.named(deployment, "web")
	approved := s.plan().Entries
	s.other(Secret, "new", by(release("shop", "new"), []string{"controller=Deployment/web"}))
	require.Contains(t, Some(Guard(s.world(), approved, 1)), "shop/new")
}

func TestAPlanThatWasStoredWithoutDeployersGoesOn(t *testing.T) {
	s := newScene()
	s.named(Claim, "data", by(release("shop", "shop")))
	var approved []Entry
	require.NoError(t, json.Unmarshal([]byte(`[{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": "shop", "name": "data",
		"uid": "data", "state": "planned", "wave": 1, "app": "shop", "named": true}]`), &approved))
	require.Empty(t, Guard(s.world(), approved, 1))
}

func TestWarningsLeadToNothingThatDeletesWhatStays(t *testing.T) {
	s := newScene()
	s.record("shop", "shop")
	s.named(ConfigMap, "settings", by(release("shop", "shop"), fluxLabels("helm", "shop")))
	claim := s.named(Claim, "data", by(release("shop", "new")))
	warnings := fmt.Sprint(s.plan().Report.Warnings)
	require.Contains(t, warnings, "kubectl annotate persistentvolumeclaim data -n shop helm.sh/resource-policy=keep")
	require.Contains(t, warnings, "suspend it first")

	marked(claim)
	plan := s.plan()
	require.False(t, plan.Report.NeedsCascade)
	require.Equal(t, api.AppKept, entry(t, plan, "data").State)
	require.Contains(t, fmt.Sprint(plan.Report.Warnings), "kubectl delete secrets -n shop -l owner=helm,name=shop")
}
