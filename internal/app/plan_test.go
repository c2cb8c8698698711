package app

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drydock-ops/drydock/api"
)

func TestWhoseAnObjectIs(t *testing.T) {
	s := newScene()
	s.named(Namespace, "shop")
	s.named(deployment, "web")
	s.other(replicaSet, "web-1", runBy("web"))
	s.other(Pod, "web-1-a", runBy("web-1"))
	s.named(ConfigMap, "named-but-theirs", ofApp("billing"))
	s.other(ConfigMap, "labelled", ofApp("shop"))
	s.other(ConfigMap, "hanger-on", ownedBy("web"))
	s.record("shop", "shop")
	s.record("shop", "billing")
	shared, again := s.named(ConfigMap, "shared"), s.named(ConfigMap, "again")
	s.input.Wanted[len(s.input.Wanted)-1].UID = "an earlier one"
	s.input.Recorded = map[Key][]string{shared.Key: {"billing", "shop"}, again.Key: {"shop"}}

	plan := s.plan()
	for name, app := range map[string]string{
		"web-1-a": "shop", "labelled": "shop", "sh.helm.release.v1.shop.v1": "shop", "named-but-theirs": "billing", "shared": "billing",
		"hanger-on": "", "again": "", "sh.helm.release.v1.billing.v1": "",
	} {
		require.Equal(t, app, entry(t, plan, name).App, name)
		require.Equal(t, app != "shop", entry(t, plan, name).Outside, name)
	}
	require.Equal(t, api.AppShares{Own: 6, Others: map[string]int{"billing": 2}, None: 3}, plan.Report.Shares)
}

func TestWhatStays(t *testing.T) {
	for reason, set := range map[string]func(*scene){
		"it owns Secret shop/key, which is kept": func(s *scene) {
			s.named(ConfigMap, "it")
			s.other(Secret, "key", marked, ownedBy("it"))
		},
		"deleting it would destroy PersistentVolume it-volume, which is kept": func(s *scene) {
			_, volume := s.storage("it", "", "Delete")
			marked(volume)
		},
		"it is bound to PersistentVolumeClaim shop/theirs, which stays": func(s *scene) {
			s.named(PersistentVolume, "it").Volume = &Volume{ClaimUID: s.other(Claim, "theirs").UID}
		},
		"it is run by Deployment.apps shop/theirs, which stays": func(s *scene) {
			s.other(deployment, "theirs")
			s.named(replicaSet, "it", runBy("theirs"))
		},
		"it serves ValidatingWebhookConfiguration.admissionregistration.k8s.io hook, which stays": func(s *scene) {
			s.serve(s.named(deployment, "it"), s.named(ValidatingWebhooks, "hook", marked))
		},
	} {
		s := newScene()
		set(s)
		e := entry(t, s.plan(), "it")
		require.Equal(t, api.AppKept, e.State, reason)
		require.Equal(t, reason, e.Reason)
	}
}

func TestADependentWithAnotherOwnerSurvives(t *testing.T) {
	s := newScene()
	s.named(ConfigMap, "ours")
	s.other(ConfigMap, "theirs")
	s.other(Secret, "shared", ownedBy("ours"), ownedBy("theirs"))
	plan := s.plan()
	require.Len(t, plan.Entries, 1)
	require.Empty(t, Guard(s.world(), plan.Entries, 1))
}

func TestNoConsentCoversWhatCannotBeSeenOrIsTheSystems(t *testing.T) {
	s := newScene()
	s.named(CRD, widgets)
	s.named(ClusterRole, "view").System = true
	s.Unreadable[widget] = "its webhook is down"
	require.Equal(t, []string{
		"ClusterRole.rbac.authorization.k8s.io view is part of Kubernetes itself",
		"the instances of CustomResourceDefinition.apiextensions.k8s.io widgets.example.com cannot be seen: its webhook is down",
	}, s.plan().Obstacles)
}

func TestTheNextRunWaitsForAVolumeWhoseClaimIsGone(t *testing.T) {
	s := newScene()
	_, volume := s.storage("data", "disk.example.com", "Delete")
	s.named(deployment, "disk")
	s.input.Leftovers = []Entry{entry(t, s.plan(), "data-volume")}
	s.remove("data")
	volume.Volume.Released = true
	plan := s.plan()
	require.Less(t, entry(t, plan, "data-volume").Wave, entry(t, plan, "disk").Wave)
	require.False(t, plan.Report.NeedsCascade)
}

func TestChangesAfterThePlan(t *testing.T) {
	for name, c := range map[string]struct {
		change    func(s *scene, settings, volume *Object)
		objection string
	}{
		"a new pod of the app's":   {func(s *scene, _, _ *Object) { s.other(Pod, "new", runBy("web")) }, ""},
		"a new instance":           {func(s *scene, _, _ *Object) { s.other(widget, "new", finalized("example.com/cleanup", "")) }, "shop/new (no app)"},
		"a new dependent":          {func(s *scene, _, _ *Object) { s.other(Secret, "new", runBy("web"), ofApp("billing")) }, "shop/new (app billing)"},
		"a new claim of the app's": {func(s *scene, _, _ *Object) { s.other(Claim, "new", runBy("web")) }, "shop/new"},
		"a new label":              {func(_ *scene, settings, _ *Object) { settings.App = "billing" }, "now belongs to app billing"},
		"a new reclaim policy":     {func(_ *scene, _, volume *Object) { volume.Volume.Reclaim = "Delete" }, "would now be destroyed"},
		"a new webhook": {func(s *scene, _, _ *Object) {
			s.other(ValidatingWebhooks, "new").Calls = []Key{{Service, "shop", "front"}}
		}, "admissionregistration.k8s.io new"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			s.named(CRD, widgets)
			s.named(deployment, "web")
			s.named(Service, "front")
			settings := s.named(ConfigMap, "settings")
			_, volume := s.storage("data", "", "Retain")
			approved := s.plan().Entries
			c.change(s, settings, volume)
			s.input.Wanted = Again(s.Catalog, approved)
			for _, objections := range [][]string{Beyond(s.world(), approved, s.plan().Entries), Guard(s.world(), approved, 1)} {
				require.Equal(t, c.objection == "", len(objections) == 0, objections)
				require.Contains(t, Some(objections), c.objection)
			}
		})
	}
}

func TestAMarkThatIsNewerThanThePlanHolds(t *testing.T) {
	s := newScene()
	settings := s.named(ConfigMap, "settings")
	approved := s.plan().Entries
	marked(settings)
	require.Contains(t, Some(Guard(s.world(), approved, 1)), "is now marked")
	s.input.Wanted = Again(s.Catalog, approved)
	require.Equal(t, api.AppKept, entry(t, s.plan(), "settings").State)
}

func randomScene(r *rand.Rand) *scene {
	s := newScene()
	add := func() func(schema.GroupKind, string, ...func(*Object)) *Object {
		if r.IntN(2) == 0 {
			return s.named
		}
		return s.other
	}
	add()(Namespace, "shop")
	add()(CRD, widgets)
	const objects = 12
	kinds := []schema.GroupKind{widget, widget, ConfigMap, deployment, ServiceAccount, Claim}
	for i := range objects {
		anyOther := fmt.Sprint((i + 1 + r.IntN(objects-1)) % objects)
		o := add()(kinds[r.IntN(len(kinds))], fmt.Sprint(i))
		for _, change := range []func(*Object){
			ownedBy(anyOther), runBy(anyOther), madeBy(anyOther), ofApp("billing"), finalized("example.com/cleanup", anyOther),
		} {
			if r.IntN(5) == 0 {
				change(o)
			}
		}
		if r.IntN(25) == 0 {
			marked(o)
		}
	}
	return s
}

// destroyed returns everything that Kubernetes would delete along with these objects.
func destroyed(s *scene, gone map[string]bool) map[string]bool {
	for before := -1; before != len(gone); {
		before = len(gone)
		for _, o := range s.objects {
			orphan := len(o.Owners) > 0 && !slices.ContainsFunc(o.Owners, func(owner Owner) bool { return !gone[owner.UID] })
			if orphan || gone[o.Namespace] || (o.GroupKind == widget && gone[widgets]) {
				gone[o.UID] = true
			}
		}
	}
	return gone
}

func TestAPlanListsAllThatItDestroys(t *testing.T) {
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 0))
		s := randomScene(r)
		plan, planned := s.plan(), map[string]bool{}
		for _, e := range plan.Entries {
			if e.Wave > 0 {
				planned[e.UID] = true
			}
		}
		count := len(planned)
		require.Len(t, destroyed(s, planned), count, "seed %d", seed)
		for _, o := range s.objects {
			require.False(t, planned[o.UID] && o.Keep != "", "seed %d: %s is marked", seed, o.Key)
			require.False(t, planned[o.UID] && o.App == "billing" && !plan.Report.NeedsCascade, "seed %d: %s is another app's", seed, o.Key)
		}

		r.Shuffle(len(s.input.Wanted), func(i, j int) { s.input.Wanted[i], s.input.Wanted[j] = s.input.Wanted[j], s.input.Wanted[i] })
		require.Equal(t, plan, s.plan(), "seed %d", seed)
		s.input.Wanted = Again(s.Catalog, plan.Entries)
		require.Empty(t, Beyond(s.world(), plan.Entries, s.plan().Entries), "seed %d", seed)
		for _, wave := range plan.Report.Waves {
			require.Empty(t, Guard(s.world(), plan.Entries, wave.Wave), "seed %d", seed)
			s.objects = slices.DeleteFunc(s.objects, func(o *Object) bool { return planned[o.UID] && entry(t, plan, o.Name).Wave == wave.Wave })
		}
	}
}

func TestAForgottenNamespaceIsHintedAt(t *testing.T) {
	s := newScene()
	s.input.Wanted = []Wanted{{Ref: s.Resolve(api.AppRef{APIVersion: "v1", Kind: "ConfigMap", Name: "settings"}, "")}}
	require.Contains(t, fmt.Sprint(s.plan().Report.Warnings), "add -n NAMESPACE")
}

func TestWhatCannotBeSeenIsNeverMissing(t *testing.T) {
	s := newScene()
	s.named(Namespace, "shop")
	s.named(ConfigMap, "settings")
	s.input.Wanted = append(s.input.Wanted, Wanted{
		Ref: api.AppRef{APIVersion: "down.example.com/v1", Kind: "Gadget", Namespace: "shop", Name: "hidden"}, UID: "1",
	})
	require.Equal(t, api.AppMissing, entry(t, s.plan(), "hidden").State)
	s.Down["down.example.com"] = "it is down"
	require.Equal(t, map[api.AppState]int{api.AppPlanned: 1, api.AppUnknown: 2}, s.plan().Report.Counts)
}
