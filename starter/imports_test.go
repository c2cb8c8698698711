package starter_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestStarterPullsInNeitherKubernetesNorADatabase(t *testing.T) {
	dependencies, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(dependencies), "go.temporal.io/sdk/client")
	for _, heavy := range []string{"k8s.io/", "gorm.io/", "drydock/internal/"} {
		require.NotContains(t, string(dependencies), heavy)
	}
}
