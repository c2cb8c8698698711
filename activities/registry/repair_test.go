package registry

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestRepairSettingsHoldNoLogin(t *testing.T) {
	validate := func(secret string, from ...string) error {
		return Config{Namespace: "registry", Deployment: "registry", RepairFrom: from, RepairSecret: secret}.Validate()
	}

	require.NoError(t, validate("mirror", "mirror.example.com:5000/copies", "http://backup.registry.svc"))
	require.ErrorContains(t, validate("mirror"), "there are none")
	err := validate("", "me:hunter2@mirror.example.com")
	require.ErrorContains(t, err, "must hold no login")
	require.NotContains(t, err.Error(), "hunter2")
}

func TestOnlyARepairMountsTheRepairSecret(t *testing.T) {
	for command, volumes := range map[string]int{ExecutorRepair: 1, ExecutorGC: 0} {
		pod := corev1.PodSpec{Containers: []corev1.Container{{}}}

		(&target{spec: spec{Config: Config{RepairSecret: "mirror"}}, program: program{command: command}}).lendRepairSecret(&pod)

		require.Len(t, pod.Volumes, volumes, command)
	}
}
