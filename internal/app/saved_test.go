package app

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func lossNames(losses []Loss) (names []string) {
	for _, loss := range losses {
		names = append(names, loss.Name)
	}
	return names
}

func TestWhatGoesByCascadeIsSaved(t *testing.T) {
	s := newScene()
	s.named(Namespace, "shop")
	s.named(CRD, widgets)
	s.other(widget, "instance")
	s.other(Secret, "owned", runBy("instance"))
	s.other(ServiceAccount, "default")
	s.other(Secret, "token", runBy("default"))
	s.other(ConfigMap, "elsewhere", func(o *Object) { o.Namespace = "billing" })

	saved := lossNames(Losses(s.world(), s.plan().Entries, 1))

	require.ElementsMatch(t, []string{"shop", widgets, "instance", "owned", "default", "token"}, saved)
}

func TestWhatAppearsBetweenWavesIsSavedBeforeItsOwnerGoes(t *testing.T) {
	s := newScene()
	s.named(widget, "first")
	s.named(deployment, "web")
	plan := s.plan()
	s.other(Secret, "new", runBy("web"))
	s.other(ConfigMap, "newer", runBy("new"))

	losses := Losses(s.world(), plan.Entries, entry(t, plan, "web").Wave)

	require.ElementsMatch(t, []string{"new", "newer"}, lossNames(losses))
}

func TestAnObjectThatCannotBeReadCannotBeSaved(t *testing.T) {
	s := newScene()
	s.named(widget, "instance")
	plan := s.plan()
	require.Empty(t, Unsavable(s.world(), plan.Entries))
	s.Unreadable[widget] = "its conversion webhook is down"
	require.Len(t, Unsavable(s.world(), plan.Entries), 1)
}

func TestObjectsAreSavedOnlyInANamespaceThatStays(t *testing.T) {
	settings := Entry{AppItem: api.AppItem{AppRef: api.AppRef{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "a"}, Wave: 1}}
	namespace := Entry{AppItem: api.AppItem{AppRef: api.AppRef{APIVersion: "v1", Kind: "Namespace", Name: "shop"}, Wave: 2}}
	other, role := settings, settings
	other.Namespace, role.Namespace = "billing", ""
	for name, c := range map[string]struct {
		entries                    []Entry
		configured, place, problem string
	}{
		"the worker's":            {[]Entry{settings, other, namespace}, "drydock", "drydock", ""},
		"the app's own":           {[]Entry{settings, role}, "", "shop", ""},
		"two namespaces":          {[]Entry{settings, other}, "", "", "in 2 namespaces"},
		"no namespace":            {[]Entry{role}, "", "", "in 0 namespaces"},
		"the app's own goes":      {[]Entry{settings, namespace}, "", "", "deleted too"},
		"the configured one goes": {[]Entry{namespace, settings}, "shop", "", "deleted too"},
	} {
		t.Run(name, func(t *testing.T) {
			place, obstacle := SavingPlace(c.entries, c.configured)
			require.Equal(t, c.place, place)
			require.Contains(t, obstacle, c.problem)
			require.Equal(t, c.place == "", obstacle != "")
		})
	}
}

func TestWhichVolumesMustBeHeldAndWhichCannotBe(t *testing.T) {
	s := newScene()
	volume := func(name, driver, reclaim string) *Object {
		_, o := s.storage(name, driver, reclaim)
		return o
	}
	volume("provisioned", "disk", "Delete")
	volume("static", "", "Recycle")
	volume("retained", "disk", "Retain")
	volume("held", "disk", "Retain").Volume.HeldBy = "earlier"
	volume("terminating", "disk", "Delete").Terminating = true
	volume("released", "disk", "Delete").Volume.Released = true
	ownedBy("owned")(volume("owned", "disk", "Delete"))
	s.named(PersistentVolume, "unbound").Volume = &Volume{Reclaim: "Delete"}
	s.other(PersistentVolume, "theirs").Volume = &Volume{Reclaim: "Delete", ClaimUID: "their claim"}

	holdable := map[string]bool{}
	for _, v := range EndangeredBy(s.world(), s.plan().Entries) {
		holdable[v.Name] = v.Obstacle == ""
	}

	require.Equal(t, map[string]bool{
		"provisioned-volume": true, "static-volume": true, "held-volume": true,
		"terminating-volume": false, "released-volume": false, "owned-volume": false, "unbound": false,
	}, holdable)
}

func TestAVolumeThatAnEarlierDeletionHoldsIsKept(t *testing.T) {
	s := newScene()
	s.named(PersistentVolume, "held").Volume = &Volume{Reclaim: "Retain", ClaimUID: "gone", Released: true, HeldBy: "earlier"}

	held := entry(t, s.plan(), "held")

	require.Equal(t, api.AppKept, held.State)
	require.Contains(t, held.Reason, "deletion earlier")
}

func TestThePlanSaysWhatCannotComeBack(t *testing.T) {
	s := newScene()
	s.named(widget, "bucket", finalized("example.com/empty", "operator"))
	s.named(widget, "queue", finalized("example.com/empty", "operator"))
	s.named(Claim, "data", finalized("kubernetes.io/pvc-protection", ""))
	s.other(widget, "theirs", finalized("example.com/other", "operator"))

	require.Equal(t, []string{
		"whatever the finalizer example.com/empty deletes outside the cluster or beyond this plan, for Widget.example.com shop/bucket and 1 more",
	}, Irrecoverable(s.world(), s.plan().Entries))
}
