package stop

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

func requireRefused(t *testing.T, err error, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	require.Equal(t, api.CauseRefused, api.CauseOf(err))
}

func TestJobPutsBackWhatWasRecordedOrOverridden(t *testing.T) {
	w := newWorld(t, writerPod("app-7d9-a", "ReplicaSet", "app-7d9"))
	admission := w.closed()
	w.requireStates(0, 0, true)
	require.NoError(t, w.PutBack(t.Context(), admission, State{Workload: db, Replicas: 2}))
	w.requireStates(3, 2, false)
	w.requireClear()

	require.NoError(t, w.PutBack(t.Context(), admission))
	w.requireStates(3, 2, false)
}

func TestJobPutBackLeavesANewerOperationAlone(t *testing.T) {
	w := newWorld(t)
	admission, older := w.closed(), w.Stop
	require.NoError(t, w.PutBack(t.Context(), admission))
	w.Scope.ID, w.Epoch, w.RestoreEpoch = "newer", 12, 13
	w.closed()
	require.NoError(t, older.PutBack(t.Context(), admission))
	w.requireStates(0, 0, true)
	require.NoError(t, w.Certify(t.Context(), false))
}

func TestJobPutBackLeavesASuccessorItsSize(t *testing.T) {
	w := newWorld(t)
	admission := w.closed()
	successor := &appsv1.Deployment{ObjectMeta: named("app"), Spec: appsv1.DeploymentSpec{Replicas: new(int32(7))}}
	successor.UID = "another"
	deployments := w.client.AppsV1().Deployments("shop")
	_, err := deployments.Update(t.Context(), successor, metav1.UpdateOptions{})
	require.NoError(t, err)
	require.NoError(t, w.client.BatchV1().CronJobs("shop").Delete(t.Context(), "backup", metav1.DeleteOptions{}))

	require.NoError(t, w.PutBack(t.Context(), admission))
	successor, err = deployments.Get(t.Context(), "app", metav1.GetOptions{})
	require.NoError(t, err)
	require.EqualValues(t, 7, *successor.Spec.Replicas)
	w.requireClear()
}

func TestJobTouchesWorkloadsOnlyOnceThePolicyHasSettled(t *testing.T) {
	w := newWorld(t)
	var inForce []bool
	w.client.PrependReactor("patch", "deployments", func(clienttesting.Action) (bool, runtime.Object, error) {
		inForce = append(inForce, w.loaded)
		return false, nil, nil
	})
	w.lag = 3
	admission := w.closed()
	w.lag = 2
	require.NoError(t, w.PutBack(t.Context(), admission))
	require.Equal(t, []bool{true, false}, inForce)
}

// overtaken is a client that runs a function just before the admission policy API is first used, to simulate a race.
type overtaken struct {
	kubernetes.Interface
	by func()
}

func (o *overtaken) AdmissionregistrationV1() admissionclient.AdmissionregistrationV1Interface {
	if by := o.by; by != nil {
		o.by = nil
		by()
	}
	return o.Interface.AdmissionregistrationV1()
}

func TestJobLateCloseLeavesNothing(t *testing.T) {
	w := newWorld(t, writerPod("app-7d9-a", "ReplicaSet", "app-7d9"))
	admission, err := w.Admission(t.Context())
	require.NoError(t, err)
	late := w.Stop
	late.Cluster = &kube.Cluster{Interface: &overtaken{w.client, func() { require.NoError(t, w.PutBack(t.Context(), admission)) }}}
	for range 2 {
		requireRefused(t, late.Close(t.Context()), "after this operation's 10")
		w.requireStates(3, 0, false)
		w.requireClear()
	}
}

func TestJobLateCertifyDeletesNoPod(t *testing.T) {
	w := newWorld(t, writerPod("app-7d9-a", "ReplicaSet", "app-7d9"))
	w.closed()
	require.NoError(t, w.closeRecord(t.Context()))
	requireRefused(t, w.Certify(t.Context(), false), "after this operation's 10")
	require.Zero(t, w.count("delete", "pods"))
}

func TestJobRefusesBeforeStoppingAnything(t *testing.T) {
	for want, arrange := range map[string]func(context.Context, *world) error{
		"belongs to none of the target's workloads": func(_ context.Context, w *world) error {
			return w.client.Tracker().Add(writerPod("other", "ReplicaSet", "app-other-7d9"))
		},
		"is held by operation other": func(ctx context.Context, w *world) error {
			other := w.Stop
			other.Scope.ID = "other"
			return other.createRecord(ctx)
		},
		"no way to prove": func(_ context.Context, w *world) error {
			w.objection = forbidden("ValidatingAdmissionPolicy 'theirs' denied request")
			return nil
		},
		"would delete its PVCs": func(ctx context.Context, w *world) error {
			_, err := w.client.AppsV1().StatefulSets("shop").Update(ctx, &appsv1.StatefulSet{ObjectMeta: named("db"), Spec: appsv1.StatefulSetSpec{
				Replicas: new(int32(1)), VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: named("data")}},
				PersistentVolumeClaimRetentionPolicy: &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: "Delete"},
			}}, metav1.UpdateOptions{})
			return err
		},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t)
			require.NoError(t, arrange(t.Context(), w))
			_, err := w.Admission(t.Context())
			requireRefused(t, err, want)
			require.False(t, w.hasPolicy())
		})
	}
}

func TestJobIsNotHeldUpByWhatIsJudgedAfterPolicies(t *testing.T) {
	for _, objection := range []error{
		forbidden("exceeded quota: pods"),
		apierrors.NewBadRequest(`admission webhook "rules.example.com" denied the request`),
		apierrors.NewInternalError(errors.New(`failed calling webhook "rules.example.com": connection refused`)),
	} {
		w := newWorld(t)
		w.objection, w.lag = objection, 5
		admission := w.closed()
		require.NoError(t, w.Certify(t.Context(), false))
		require.NoError(t, w.PutBack(t.Context(), admission))
		w.requireStates(3, 0, false)
	}
}

func TestJobClaimThatIsBoundDuringTheRunIsTheSameStorage(t *testing.T) {
	w := newWorld(t)
	storageAfter := func(claim metav1.ObjectMeta) []kube.Fact {
		_, err := w.client.CoreV1().PersistentVolumeClaims("shop").Update(t.Context(),
			&corev1.PersistentVolumeClaim{ObjectMeta: claim, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "new"}}, metav1.UpdateOptions{})
		require.NoError(t, err)
		facts, err := w.Storage(t.Context())
		require.NoError(t, err)
		return facts
	}
	before, err := w.Storage(t.Context())
	require.NoError(t, err)
	require.Empty(t, kube.Changed(before, storageAfter(named("data"))))
	require.NotEmpty(t, kube.Changed(before, storageAfter(metav1.ObjectMeta{Name: "data", Namespace: "shop", UID: "another"})))
}
