package undo

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app/undo"
)

func body(kind, name string, uid types.UID, owners ...types.UID) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	o.SetAPIVersion("v1")
	o.SetKind(kind)
	o.SetNamespace("shop")
	o.SetName(name)
	o.SetUID(uid)
	for _, owner := range owners {
		o.SetOwnerReferences(append(o.GetOwnerReferences(), metav1.OwnerReference{UID: owner}))
	}
	return o
}

func planned(bodies ...*unstructured.Unstructured) *Undo {
	u := &Undo{set: undo.Arrange(bodies), of: map[*undo.Object]*object{}}
	for _, saved := range u.set.Objects {
		u.of[saved] = &object{Object: saved, state: api.AppPlanned}
		u.objects = append(u.objects, u.of[saved])
	}
	return u
}

func TestAPVCTakesOnlyAVolumeThatIsStillItsOwn(t *testing.T) {
	claim := planned(body("PersistentVolumeClaim", "data", "old")).objects[0]
	claim.live = body("PersistentVolumeClaim", "data", "new")
	for want, changes := range map[string][]func(*corev1.PersistentVolume){
		"": {
			func(*corev1.PersistentVolume) {},
			func(v *corev1.PersistentVolume) { v.Spec.ClaimRef.UID = "new" },
			func(v *corev1.PersistentVolume) { v.Spec.ClaimRef.UID = "" },
		},
		"is being deleted":              {func(v *corev1.PersistentVolume) { v.DeletionTimestamp = new(metav1.Now()) }},
		"has lost its claimRef":         {func(v *corev1.PersistentVolume) { v.Spec.ClaimRef = nil }},
		"now belongs to PVC other/data": {func(v *corev1.PersistentVolume) { v.Spec.ClaimRef.Namespace = "other" }},
		"is being reclaimed":            {func(v *corev1.PersistentVolume) { v.Spec.PersistentVolumeReclaimPolicy = "Delete" }},

		"has been bound to another PVC of that name since": {func(v *corev1.PersistentVolume) { v.Spec.ClaimRef.UID = "third" }},
	} {
		for _, change := range changes {
			volume := &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
				PersistentVolumeReclaimPolicy: "Retain", ClaimRef: &corev1.ObjectReference{Namespace: "shop", Name: "data", UID: "old"},
			}}
			change(volume)

			require.Equal(t, want, claim.lost(volume))
		}
	}
}

func TestAnObjectNeverGetsAnOwnerThatIsGoneOrGoing(t *testing.T) {
	u := planned(body("ConfigMap", "owner", "old"), body("PersistentVolumeClaim", "data", "claim", "old", "gone", "stayed"))
	u.outside = map[types.UID]bool{"gone": false, "stayed": true}
	owner, claim := u.objects[0], u.objects[1]

	going := body("ConfigMap", "owner", "old")
	going.SetDeletionTimestamp(new(metav1.Now()))
	owner.observe(going)
	require.True(t, u.ownersOf(claim).pending)
	require.Equal(t, []metav1.OwnerReference{{UID: "stayed"}}, u.ownersOf(claim).references)

	owner.observe(body("ConfigMap", "owner", "new"))
	require.False(t, u.ownersOf(claim).pending)
	require.Equal(t, []metav1.OwnerReference{{UID: "new"}, {UID: "stayed"}}, u.ownersOf(claim).references)
}

func TestAPVCThatAwaitsTheGarbageCollectorIsNotPresent(t *testing.T) {
	u := planned(body("ConfigMap", "owner", "old"), body("PersistentVolumeClaim", "data", "claim", "old"))
	owner, claim := u.objects[0], u.objects[1]
	claim.observe(claim.Saved)
	owner.observe(owner.Saved)
	require.NoError(t, u.consider(t.Context(), claim))
	require.Empty(t, u.obstacles)

	owner.observe(nil)
	require.NoError(t, u.consider(t.Context(), claim))
	require.Len(t, u.obstacles, 1)
}

func TestAnotherObjectOfTheNameIsLeftAloneAndTheSavedOneIsKept(t *testing.T) {
	u := planned(body("ServiceAccount", "default", "old"))
	other := body("ServiceAccount", "default", "new")
	other.Object["automountServiceAccountToken"] = false

	u.objects[0].observe(other)

	require.Equal(t, api.AppReplaced, u.objects[0].state)
	require.False(t, u.objects[0].unsettled())
	require.True(t, u.Outcome().Differs)
}

func TestTheAPIServersWordsAreNotStored(t *testing.T) {
	require.Equal(t, "the API server answered BadRequest", harmless(apierrors.NewBadRequest("hunter2 is too short")))
}
