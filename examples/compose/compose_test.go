package compose

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestEitherContainerCanRestartAndOnlyTheGateReachesTheRegistry(t *testing.T) {
	var file struct {
		Services map[string]struct {
			NetworkMode              string `json:"network_mode"`
			Restart                  string
			Networks, Ports, Command []string
			Environment              map[string]string
		}
		Networks map[string]struct{ Internal bool }
	}
	text, err := os.ReadFile("compose.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &file))

	gate, registry := file.Services["gate"], file.Services["registry"]
	require.Len(t, registry.Networks, 1)
	private := registry.Networks[0]
	for name, service := range file.Services {
		assert.Empty(t, service.NetworkMode, "%s would be left in a dead network namespace", name)
		assert.NotEmpty(t, service.Restart, name)
		assert.Equal(t, name == "gate" || name == "registry", slices.Contains(service.Networks, private), name)
	}
	assert.True(t, file.Networks[private].Internal)
	assert.Empty(t, registry.Ports)
	assert.Contains(t, gate.Networks, "default", "an internal network publishes no port")
	assert.Contains(t, gate.Command, "--upstream=http://registry"+registry.Environment["REGISTRY_HTTP_ADDR"])
}
