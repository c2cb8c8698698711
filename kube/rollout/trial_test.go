package rollout

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/api"
)

func TestTheNewPodIsTriedFirst(t *testing.T) {
	for name, c := range map[string]struct {
		allowed          bool
		rejected         []string
		refusal, warning string
	}{
		"admitted":         {allowed: true},
		"rejected":         {allowed: true, rejected: []string{"new"}, refusal: "against the rule; do this"},
		"both rejected":    {allowed: true, rejected: []string{"old", "new"}, refusal: "--skip-trial"},
		"with no way back": {allowed: true, rejected: []string{"old"}, warning: "a rollback would fail"},
		"not permitted":    {rejected: []string{"old", "new"}, warning: "may not create pods"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, serving, serving)
			w.client.PrependReactor("create", "selfsubjectaccessreviews", func(clienttesting.Action) (bool, runtime.Object, error) {
				return true, &authorizationv1.SelfSubjectAccessReview{Status: authorizationv1.SubjectAccessReviewStatus{Allowed: c.allowed}}, nil
			})
			w.client.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
				create := action.(clienttesting.CreateActionImpl)
				assert.NotEmpty(t, create.CreateOptions.DryRun)
				pod := create.Object.(*corev1.Pod)
				if slices.Contains(c.rejected, pod.Spec.Containers[0].Image) {
					return true, nil, apierrors.NewForbidden(podsResource.GroupResource(), pod.Name, errors.New("against the rule"))
				}
				return true, pod, nil
			})
			trial, err := w.begin().Try(t.Context(), "do this")
			switch {
			case c.refusal != "":
				require.ErrorContains(t, err, c.refusal)
				assert.Equal(t, api.CauseRefused, api.CauseOf(err))
			case c.warning != "":
				require.NoError(t, err)
				require.Len(t, trial.Warnings, 1)
				assert.Contains(t, trial.Warnings[0], c.warning)
			default:
				require.NoError(t, err)
				assert.Empty(t, trial.Warnings)
			}
		})
	}
}

func TestAQuotaCountsTheOldPodsShareAsFree(t *testing.T) {
	old := *parse[corev1.Pod](t, "spec: {containers: [{resources: {requests: {memory: 1Gi}, limits: {cpu: 1}}}]}")
	for name, c := range map[string]struct {
		amounts  string
		replicas int32
		surges   bool
		want     string
	}{
		"room for the new pod":  {"limits.cpu=1100m, used: limits.cpu=1, limited: limits.cpu=1500m", 1, false, ""},
		"none for its growth":   {"limits.cpu=2, used: limits.cpu=1, limited: limits.cpu=1500m", 1, false, "allows 1500m of limits.cpu, and 2 would"},
		"room for one of three": {"limits.cpu=2, used: limits.cpu=3, limited: limits.cpu=4", 3, false, "and 6 would"},
		"a count of pods":       {"count/pods=1,pods=1, used: count/pods=1,pods=1, limited: count/pods=1,pods=1", 1, false, ""},
		"requests": {
			"memory=1056Mi,requests.memory=1056Mi, used: memory=1Gi,requests.memory=1Gi, limited: memory=2Gi,requests.memory=1Gi",
			1, false, "of requests.memory",
		},
		"none for an extra pod": {"pods=1, used: pods=1, limited: pods=1", 1, true, "extra pod"},
	} {
		s := &State{want: c.replicas, surges: c.surges, pods: slices.Repeat([]corev1.Pod{old}, int(c.replicas))}
		err := s.afterRelease(errors.New(`pods "p" is forbidden: exceeded quota: q, requested: ` + c.amounts))
		if c.want == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.want, name)
		}
	}
}

func TestOnlySomeRollingUpdatesNeedAnExtraPod(t *testing.T) {
	for spec, want := range map[string]bool{
		"{replicas: 1, strategy: {type: Recreate}}":                                      false,
		"{replicas: 3, strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}}": true,
		"{replicas: 4, strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}}": false,
		"{replicas: 1, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 25%}}}":   false,
	} {
		assert.Equal(t, want, surges(parse[appsv1.Deployment](t, "spec: "+spec)), spec)
	}
}
