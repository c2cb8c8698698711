package member

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/kube"
)

func TestMemberHookHoldsOnlyAGuardedPodThatIsDeleted(t *testing.T) {
	type answer struct {
		pod   *corev1.Pod
		err   error
		times int
	}
	held := &newWorld(t).Pod
	released, alive := held.DeepCopy(), held.DeepCopy()
	released.Finalizers, alive.DeletionTimestamp = []string{"example.com/other"}, nil
	away, denied := errors.New("connection refused"), apierrors.NewUnauthorized("no")
	for name, c := range map[string]struct {
		answers []answer
		givesUp bool
	}{
		"a failed probe":         {answers: []answer{{alive, nil, 1}}},
		"a release":              {answers: []answer{{held, nil, 50}, {released, nil, 1}}},
		"an outage while held":   {answers: []answer{{held, nil, 1}, {nil, away, 50}, {released, nil, 1}}},
		"an outage from the off": {answers: []answer{{nil, away, 50}}, givesUp: true},
		"permissions are gone":   {answers: []answer{{held, nil, 1}, {nil, denied, 50}}, givesUp: true},
	} {
		t.Run(name, func(t *testing.T) {
			client := fake.NewClientset()
			client.PrependReactor("get", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
				require.NotEmpty(t, c.answers, "it holds for too long")
				next := &c.answers[0]
				if next.times--; next.times == 0 {
					c.answers = c.answers[1:]
				}
				return true, next.pod, next.err
			})
			synctest.Test(t, func(t *testing.T) {
				err := Hold(t.Context(), &kube.Cluster{Interface: client}, "ns", "db-0", 30*time.Second)
				require.Equal(t, c.givesUp, err != nil, "%v", err)
				require.Equal(t, c.givesUp, len(c.answers) > 0)
			})
		})
	}
}
