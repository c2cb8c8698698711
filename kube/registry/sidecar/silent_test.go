package sidecar

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
)

func TestGateOnALostNodeIsRefusedUnlessItHasAcknowledged(t *testing.T) {
	d := closedOn(t, func(pod *corev1.Pod) { pod.Spec.NodeName = "lost" })
	_, beforeClosing := d.Writers(t.Context(), location, "")
	for _, err := range []error{beforeClosing, d.Certify(t.Context(), location, closed, "", false)} {
		require.Equal(t, api.CauseRefused, api.CauseOf(err))
		require.ErrorContains(t, err, "pod ns/p may still write, and its node lost has stopped reporting")
	}

	f := Follower{Client: d.Cluster, Namespace: "ns", Name: d.ObjectName(), PodUID: "uid"}
	require.NoError(t, f.acknowledge(t.Context(), closed.Epoch))
	require.NoError(t, d.Certify(t.Context(), location, closed, "", false))
}
