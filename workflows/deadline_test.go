package workflows_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

func TestStepThatKeepsFailingEndsAtTheDeadlineAndRestores(t *testing.T) {
	for _, c := range []struct{ step, verb, resource string }{
		{"Submit", "create", "jobs"}, {"Verify", "patch", "jobs"}, {"Grant", "patch", "pods"},
	} {
		t.Run(c.step, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.timeouts.Start = api.Duration(time.Nanosecond)
			w.reject = func(action clienttesting.Action) error {
				if w.closed && action.Matches(c.verb, c.resource) {
					return apierrors.NewInternalError(errors.New("failed calling webhook"))
				}
				return nil
			}
			r := &run{world: w}

			result := r.execute()

			require.Equal(t, api.OutcomeFailed, result.Outcome)
			require.Regexp(t, "could not be started within .*failed calling webhook", result.Message)
			require.Zero(t, w.started)
			r.judge()
		})
	}
}

func TestClosedAdmissionIsMeasuredUntilItIsRestored(t *testing.T) {
	for _, readOnly := range []bool{false, true} {
		w := newWorld(t)
		w.readOnly = readOnly
		closed := func() bool {
			since, err := activities.ClosedSince(t.Context(), w.shared.Ledger)
			require.NoError(t, err)
			return !since["demo"].IsZero()
		}
		w.advance("op", 0)
		require.False(t, closed())
		require.NoError(t, w.shared.Drain(t.Context(), "op"))
		require.Equal(t, !readOnly, closed())
		w.end("op")
		require.False(t, closed())
	}
}

// look runs one short Await activity for an executor that was granted an hour ago.
func (w *world) look() (activities.Awaited, error) {
	return w.shared.Await(w.t.Context(), activities.AwaitInput{ID: "op", GrantedAt: time.Now().Add(-time.Hour), Slice: time.Nanosecond})
}

func TestExecutorIsUnknownWhileTheWorkerMayNotLook(t *testing.T) {
	for _, resource := range []string{"jobs", "pods", "nodes"} {
		w := newWorld(t)
		w.stuck = true
		w.advance("op", 4)
		w.change(func() {
			w.reject = func(action clienttesting.Action) error {
				if action.GetResource().Resource == resource {
					return apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("no RoleBinding"))
				}
				return nil
			}
		})

		seen, err := w.look()

		require.NoError(t, err, resource)
		require.Equal(t, api.ExecutorUnknown, seen.Executor)
		require.Contains(t, seen.Waiting, "no RoleBinding")
		require.False(t, activities.Final(w.shared.Grant(t.Context(), "op")), "a repeated grant would end the operation")
	}
}

func TestStartTimeoutIsOverOnceAContainerHasRun(t *testing.T) {
	for _, c := range []struct {
		name, waiting string
		// ended is how long ago the init container ended, or zero if it has not started.
		ended   time.Duration
		stopped bool
	}{
		{"nothing has started", "PodInitializing", 0, true},
		{"between two containers", "PodInitializing", time.Second, false},
		{"the kubelet's report is late", "PodInitializing", 30 * time.Minute, false},
		{"the next image has just failed to pull", "ErrImagePull", time.Second, false},
		{"the next image has failed to pull for too long", "ImagePullBackOff", 30 * time.Minute, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			w.stuck = true
			w.advance("op", 4)
			w.change(func() {
				w.eachPod(func(pod *corev1.Pod) {
					pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: c.waiting}}
					if c.ended > 0 {
						ended := &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(time.Now().Add(-c.ended))}
						pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: ended}}}
					}
				})
			})

			_, err := w.look()

			require.Equal(t, c.stopped, err != nil, "%v", err)
		})
	}
}
