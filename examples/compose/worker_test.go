package compose

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

type service struct {
	Image   string
	Volumes []string
}

func workersServices(t *testing.T) map[string]service {
	var file struct{ Services map[string]service }
	text, err := os.ReadFile("../../docker-compose.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &file))
	return file.Services
}

func TestTheWorkerHasNoDefaultClusterOrTargets(t *testing.T) {
	volumes := workersServices(t)["worker"].Volumes
	require.Len(t, volumes, 2)
	for _, volume := range volumes {
		assert.Regexp(t, `^\$\{DRYDOCK_\w+:\?`, volume)
	}
}

// The browser's tests see "NEEDS A PERSON" in this version, which is the one in the temporal CLI of the test bed.
func TestTheUIIsOneThatShowsSummaries(t *testing.T) {
	assert.Equal(t, "temporalio/ui:2.49.1", workersServices(t)["ui"].Image)
}

// A placeholder that is copied with the rest would match no image reference, and so protect no image.
func TestExamplesSetNoHosts(t *testing.T) {
	for _, pattern := range []string{"../*.yaml", "../*/*.yaml", "../../docs/*.md", "../../docs/*/*.md", "../../README.md"} {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.False(t, setsHosts.Match(text), path)
		}
	}
}

var setsHosts = regexp.MustCompile(`(?m)(^ +|[{,] ?)hosts:`)
