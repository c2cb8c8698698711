package stop

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/kube"
)

func TestJobKnowsAWorkloadsPods(t *testing.T) {
	for _, c := range []struct {
		workload    Workload
		kind, owner string
		want        bool
	}{
		{app, "ReplicaSet", "app-7d9", true},
		{app, "ReplicaSet", "app-web-7d9", false},
		{app, "StatefulSet", "app-7d9", false},
		{app, "", "", false},
		{db, "StatefulSet", "db", true},
		{db, "StatefulSet", "db-2", false},
		{backup, "Job", "backup-29970000", true},
		{backup, "Job", "backup-2", false},
		{backup, "Job", "backup-2-29970000", false},
		{Workload{Kind: CronJob, Name: "a.b"}, "Job", "axb-29970000", false},
	} {
		require.Equal(t, c.want, c.workload.made(writerPod("pod", c.kind, c.owner)), "%+v", c)
	}
}

func TestJobWriterThatVanishesIsJudgedByItsLastState(t *testing.T) {
	last := func(phase corev1.PodPhase, state corev1.ContainerState) watch.Event {
		pod := writerPod("db-0", "StatefulSet", "db")
		pod.Status = corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{State: state}}}
		return watch.Event{Type: watch.Deleted, Object: pod}
	}
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	for name, c := range map[string]struct {
		event  watch.Event
		proved bool
	}{
		"terminated":          {last(corev1.PodSucceeded, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}), true},
		"still running":       {last(corev1.PodRunning, running), false},
		"only marked failed":  {last(corev1.PodFailed, running), false},
		"history has expired": {watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired("too old").ErrStatus}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, writerPod("db-0", "StatefulSet", "db"))
			w.closed()
			history := watch.NewFakeWithChanSize(1, false)
			history.Action(c.event.Type, c.event.Object)
			w.client.PrependWatchReactor("pods", clienttesting.DefaultWatchReactor(history, nil))
			require.NoError(t, w.client.CoreV1().Pods("shop").Delete(t.Context(), "db-0", metav1.DeleteOptions{}))
			if err := w.Certify(t.Context(), false); c.proved {
				require.NoError(t, err)
			} else {
				requireRefused(t, err, "db-0 vanished with no report")
			}
		})
	}
}

func TestJobPodThatNeverStartedIsProvedOnlyByANodeThatReports(t *testing.T) {
	for ready, want := range map[corev1.ConditionStatus]bool{corev1.ConditionTrue: true, corev1.ConditionUnknown: false} {
		w := newWorld(t, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "node"},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: metav1.Now()}}},
		})
		pod := writerPod("db-0", "StatefulSet", "db")
		pod.DeletionTimestamp = new(metav1.Now())
		pod.Status = corev1.PodStatus{
			Phase: corev1.PodFailed, Conditions: []corev1.PodCondition{{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionFalse}},
		}
		got, err := w.terminated(t.Context(), pod)
		require.NoError(t, err)
		require.Equal(t, want, got, ready)
	}
}

func TestJobDeletesOnlyItsWorkloadsPodsAndInOrder(t *testing.T) {
	stranger := writerPod("stranger", "", "")
	stranger.Spec.RestartPolicy = corev1.RestartPolicyNever
	w := newWorld(t, stranger, writerPod("backup-29970000-a", "Job", "backup-29970000"), writerPod("app-7d9-a", "ReplicaSet", "app-7d9"),
		writerPod("db-9", "StatefulSet", "db"), writerPod("db-10", "StatefulSet", "db"))
	w.closed()
	require.True(t, kube.IsWaiting(w.Certify(t.Context(), true)))
	require.Zero(t, w.count("delete", "pods"))

	require.True(t, kube.IsWaiting(w.Certify(t.Context(), false)))
	pods, err := w.pods(t.Context())
	require.NoError(t, err)
	var left []string
	for _, pod := range pods.Items {
		left = append(left, pod.Name)
	}
	require.ElementsMatch(t, []string{"stranger", "backup-29970000-a", "db-9"}, left)
}
