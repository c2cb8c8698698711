//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube"
)

// selfHeal scales a Deployment back to one replica as soon as it changes, as Argo CD's self-healing would.
func (w *jobWorld) selfHeal(name string) {
	ctx, cancel := context.WithCancel(w.Ctx)
	w.T.Cleanup(cancel)
	deployments := w.Kube.AppsV1().Deployments(w.Namespace)
	go func() {
		// The API server may end a watch at any moment, so the watch only triggers a new check.
		_ = kube.Until(ctx, 0, func(ctx context.Context) error {
			if d, err := deployments.Get(ctx, name, metav1.GetOptions{}); err == nil && *d.Spec.Replicas != 1 {
				_, _ = deployments.Patch(ctx, name, types.MergePatchType, []byte(`{"spec":{"replicas":1}}`), metav1.PatchOptions{}) // The test checks the effect, so an error can be ignored.
			}
			return kube.Waiting("the test has not ended")
		}, kube.Watching(deployments, kube.Named(name)))
	}()
}

// A forced delete removes the pod object at once, while its container keeps running.
func TestJobWaitsForAForceDeletedWriter(t *testing.T) {
	t.Parallel()
	w := newJobWorld(bed.New(t))
	w.stranger("stubborn")
	w.start("")
	w.writing()
	w.proceed()

	id := w.Begin(api.JobRunRequest{Target: "safe", Parameters: map[string]string{"STATUS": "3"}})
	w.awaitWaiting(id, "stubborn mounts PVC data")
	w.Kubectl("delete", "pod", "stubborn", "--force", "--grace-period", "0", "--wait=false")
	w.requireOutcome(id, api.OutcomeFailed, "exit status 3")
	require.True(t, strings.HasSuffix(w.log(), "write\nbegin\nend\n"), w.log())
	require.NoError(t, w.admit(w.Namespace), "the target says that failure is safe")
	w.requireClear()
}

// stranger starts a pod that writes to the PVC and belongs to no workload. It ends only when it is killed or told to.
func (w *jobWorld) stranger(name string) {
	w.Apply(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: %s}", name, strings.Replace(
		w.pod(`until [ -e /data/leave ]; do echo write >>/data/log; sleep 0.2; done`, "restartPolicy: Never"), "Seconds: 20", "Seconds: 600", 1)))
}

func TestJobFaultMatrix(t *testing.T) {
	runMatrix(t, func(b *bed.Bed) subject {
		w := jobApp(b)
		return subject{request: jobRun, proceed: w.proceed, judge: func(result api.RawResult) {
			if result.Outcome == api.OutcomeSucceeded {
				require.Equal(b.T, 1, w.runs())
			}
			require.LessOrEqual(b.T, w.runs(), 1)
			w.requireAlone()
			w.requireBack()
		}}
	}, append(commonRows("Drain", "Grant", "Await", "Restore"), jobRows...))
}

var jobRows = []row{
	{name: "policy deleted before the grant", outcomes: refused, inject: func(t *trial) {
		t.beginAndHold(bed.Before("Grant"))
		t.Kubectl("delete", jobPolicies(t.Bed)[0])
	}},
	{name: "workload replaced before the grant", outcomes: refused, inject: func(t *trial) {
		t.beginAndHold(bed.Before("Grant"))
		manifest := t.Kubectl("apply", "view-last-applied", "deployment/app")
		t.Kubectl("delete", "deployment/app")
		t.Apply(manifest)
	}},
}
