package install

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestManifestsHoldOnlyANamespaceThatIsDrydocksAlone(t *testing.T) {
	holdsIt := func(text string, objects ...runtime.Object) bool {
		plan := planIn(t, "{}", "none", objects...)
		plan.values, _ = values(t, text)
		printed, err := plan.Manifests(t.Context())
		require.NoError(t, err)
		held := strings.Contains(string(printed), "kind: Namespace")
		require.Equal(t, held, strings.Contains(string(printed), "Prune=false"))
		return held
	}
	own := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "drydock", Labels: map[string]string{"app.kubernetes.io/name": "drydock"}}}

	require.True(t, holdsIt("{}"))
	require.True(t, holdsIt("targets: {a: {registry: {namespace: other}}}", own))
	require.False(t, holdsIt("targets: {a: {cache: {namespace: drydock}}}", own))
	require.False(t, holdsIt("{}", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "drydock"}}))
}
