package rollout

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/api"
)

// confirm switches the StatefulSet to the image "new" and waits for the result. It runs on the test's fake clock.
func (w *world) confirm(ctx context.Context, change *Change) error {
	w.setImage("new")
	return change.Confirm(ctx, 10*time.Minute, func(string) {})
}

func TestAChangeThatServesStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, serving, serving)
		change := w.begin()
		change.Check = Steady()
		require.NoError(t, w.confirm(t.Context(), change))
		w.requireServing("new")
	})
}

func TestAChangeThatDoesNotServeIsTakenBack(t *testing.T) {
	for want, status := range map[string]string{
		"because: container hook of pod db-0: ImagePullBackOff": cannotPull,
		"because: pod db-0 is not scheduled: no room":           "{phase: Pending, conditions: [{type: PodScheduled, status: 'False', message: no room}]}",
		"because: container db of pod db-0 keeps exiting (OOMKilled": "{phase: Running, containerStatuses: " +
			"[{name: db, restartCount: 3, state: {running: {}}, lastState: {terminated: {reason: OOMKilled, exitCode: 137}}}]}",
		"no new pod became ready within --timeout 10m": "{phase: Running}",
		"answers differently":                          serving,
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, serving, status)
			change, undone := w.begin(), false
			change.Check = func(_ context.Context, pod *corev1.Pod) error {
				if pod.Spec.Containers[0].Image == "new" {
					return errors.New("it answers differently")
				}
				return nil
			}
			change.Undo = func(context.Context) error {
				undone = true
				return nil
			}
			err := w.confirm(t.Context(), change)
			require.ErrorContains(t, err, want)
			assert.Equal(t, api.CauseFailed, api.CauseOf(err))
			assert.True(t, undone)
			w.requireServing("old")
		})
	}
}

func TestAnInterruptedChangeIsTakenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, serving, "{phase: Running}")
		ctx, interrupt := context.WithCancel(t.Context())
		change := w.begin()
		w.setImage("new")
		err := change.Confirm(ctx, time.Hour, func(string) { interrupt() })
		assert.Equal(t, api.CauseCanceled, api.CauseOf(err))
		w.requireServing("old")
	})
}

func TestAnotherWritersTemplateIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, serving, cannotPull)
		change := w.begin()
		w.setImage("third")
		require.ErrorContains(t, change.Confirm(t.Context(), time.Minute, func(string) {}), "someone else has changed")
		w.requireServing("third")
	})
}

func TestAPodThatAnEarlierChangeLeftStuckIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, cannotPull, serving)
		require.NoError(t, w.confirm(t.Context(), w.begin()))
		w.requireServing("new")
	})
}

func TestAnOldPodThatIsStillStartingIsNotDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "{phase: Running}", serving)
		require.ErrorContains(t, w.confirm(t.Context(), w.begin()), "had no ready pod either")
		assert.Equal(t, 1, w.created)
	})
}

func TestAStuckPodThatCannotBeDeletedNeedsAttention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, serving, cannotPull)
		w.client.PrependReactor("delete", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, apierrors.NewForbidden(podsResource.GroupResource(), "db-0", errors.New("no"))
		})
		err := w.confirm(t.Context(), w.begin())
		require.ErrorContains(t, err, "kubectl delete -n ns pod/db-0")
		assert.Equal(t, api.CauseNeedsAttention, api.CauseOf(err))
	})
}

func TestAShortAbsenceOfTheAPIServerTakesNothingBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, serving, serving)
		change, back := w.begin(), time.Now().Add(2*time.Minute)
		w.client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return time.Now().Before(back), nil, errors.New("connection refused")
		})
		require.NoError(t, w.confirm(t.Context(), change))
		w.requireServing("new")
	})
}

func TestTheCountsSufficeForAUserWhoMayNotListPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, serving, serving)
		w.client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, apierrors.NewForbidden(podsResource.GroupResource(), "", errors.New("no"))
		})
		change := w.begin()
		trial, err := change.Try(t.Context(), "")
		require.NoError(t, err)
		assert.Len(t, trial.Warnings, 1)
		require.NoError(t, w.confirm(t.Context(), change))
		w.requireServing("new")
	})
}

func TestAPodWithoutAProbeMustKeepRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		check, pod := Steady(), parse[corev1.Pod](t, "status: {containerStatuses: [{restartCount: 0}]}")
		require.Error(t, check(t.Context(), pod))
		time.Sleep(steadyTime)
		require.NoError(t, check(t.Context(), pod))
		pod.Status.ContainerStatuses[0].RestartCount++
		require.Error(t, check(t.Context(), pod))
	})
}
