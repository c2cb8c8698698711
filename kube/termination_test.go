package kube_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/kube"
)

func TestOnlyTheKubeletOrAnUnscheduledDeletionProvesTermination(t *testing.T) {
	const (
		deleted = `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}, `
		once    = "spec: {nodeName: node, restartPolicy: Never, containers: [{}]}, "
		always  = "spec: {nodeName: node, restartPolicy: Always, containers: [{}]}, "
		ended   = "containerStatuses: [{state: {terminated: {exitCode: 0}}}]"
		running = "containerStatuses: [{state: {running: {}}}]"
		lost    = "containerStatuses: [{state: {terminated: {exitCode: 137, reason: ContainerStatusUnknown}}}], "
		sandbox = "conditions: [{type: PodReadyToStartContainers, status: "
	)
	for name, c := range map[string]struct {
		pod         string
		proved, ran bool
	}{
		"not scheduled":                         {"spec: {containers: [{}]}", false, false},
		"deleted before it was scheduled":       {deleted + "spec: {containers: [{}]}", true, false},
		"deleted after it was scheduled":        {deleted + once + "status: {}", false, false},
		"marked Failed on a silent node":        {deleted + once + "status: {phase: Failed, " + running + "}", false, false},
		"marked Failed before any report":       {deleted + once + "status: {phase: Failed}", false, false},
		"terminated":                            {once + "status: {phase: Running, " + ended + "}", true, true},
		"terminated, and will be started again": {always + "status: {phase: Running, " + ended + "}", false, false},
		"terminated for good":                   {deleted + always + "status: {phase: Succeeded, " + ended + "}", true, true},
		"a sidecar still runs":                  {once + "status: {initContainerStatuses: [{state: {running: {}}}], " + ended + "}", false, false},
		"rejected, perhaps after a restart":     {once + `status: {phase: Failed, message: "Pod was rejected: no room"}`, true, true},
		"lost, but its sandbox is still there":  {deleted + once + "status: {phase: Failed, " + lost + sandbox + `"True"}]}`, false, false},
		"lost, and its sandbox is gone":         {deleted + once + "status: {phase: Failed, " + lost + sandbox + `"False"}]}`, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			var pod corev1.Pod
			require.NoError(t, yaml.UnmarshalStrict([]byte("{"+c.pod+"}"), &pod))
			proof := kube.Terminated(&pod)
			require.Equal(t, c.proved, proof != nil)
			require.Equal(t, c.ran, proof != nil && proof.Ran)
		})
	}
}
