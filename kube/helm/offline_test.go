package helm

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheEmbeddedChartRendersAndChecksValuesWithoutACluster(t *testing.T) {
	render := func(text string) (string, error) {
		values, err := ParseValues([]byte("image: drydock:1\n" + text))
		require.NoError(t, err)
		return Render(t.Context(), values)
	}
	config, err := render("targets: {demo: {registry: {namespace: images, deployment: hub}}}")
	require.NoError(t, err)
	require.Contains(t, config, "deployment: hub")

	_, err = render("replcas: 1")
	require.ErrorContains(t, err, "replcas")
	_, err = render("replicas: 2")
	require.ErrorContains(t, err, "several workers cannot share")
}
