package workflows_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
)

func TestJobFailsIfItsWorkloadDoesNotServeAgain(t *testing.T) {
	w := newJobWorld(t, 0)
	w.config.Timeouts.Start = api.Duration(3 * time.Second)
	deployments := appsv1.SchemeGroupVersion.WithResource("deployments")
	stored, err := w.Tracker().Get(deployments, namespace, "web")
	require.NoError(t, err)
	web := stored.(*appsv1.Deployment)
	// No controller runs in this cluster, so the pods that this status counts never return.
	web.Status.ReadyReplicas, web.Spec.Selector = 3, &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	require.NoError(t, w.Tracker().Update(deployments, web, namespace))

	result := w.runJob(jobRequest, api.OutcomeFailed)

	require.Equal(t, api.ExecutorSucceeded, result.Executor)
	require.Contains(t, result.Message, "does not serve: 0 of its 3 pods are ready")
}
