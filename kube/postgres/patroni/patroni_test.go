package patroni

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// stored returns a Patroni cluster whose state is in objects with these names and annotations.
func stored(endpoints bool, objects map[string]map[string]string) Cluster {
	var all []runtime.Object
	for name, annotations := range objects {
		meta := metav1.ObjectMeta{Namespace: "shop", Name: name, Annotations: annotations}
		if endpoints {
			all = append(all, &corev1.Endpoints{ObjectMeta: meta}) //nolint:staticcheck // Patroni uses Endpoints, although they are deprecated.
		} else {
			all = append(all, &corev1.ConfigMap{ObjectMeta: meta})
		}
	}
	return Cluster{
		Kube: &kube.Cluster{Interface: fake.NewSimpleClientset(all...)}, Namespace: "shop", Config: Config{Scope: "db", Endpoints: endpoints},
	}
}

func annotations(t *testing.T, c Cluster, name string) map[string]string {
	object, err := c.get(t.Context(), name)
	require.NoError(t, err)
	delete(object.Annotations, kube.AnnotationEpoch)
	return object.Annotations
}

func TestPostgresPatroniPauseIsPutBackAsItWas(t *testing.T) {
	for _, endpoints := range []bool{false, true} {
		for _, config := range []string{`{"ttl":30}`, `{"pause":false,"ttl":30}`, `{"pause":true,"ttl":30}`} {
			c := stored(endpoints, map[string]map[string]string{"db-config": {"config": config, "initialize": "7"}})
			was, err := c.Read(t.Context())
			require.NoError(t, err)
			require.NoError(t, c.Pause(t.Context(), 10))
			require.JSONEq(t, `{"pause":true,"ttl":30}`, annotations(t, c, "db-config")["config"])

			require.NoError(t, c.Resume(t.Context(), 11, Resume{Pause: was.Pause}))
			require.NoError(t, c.Pause(t.Context(), 10), "a late attempt")
			require.Equal(t, map[string]string{"config": config, "initialize": "7"}, annotations(t, c, "db-config"))
		}
	}
}

func TestPostgresPatroniWithoutAConfigurationIsGivenNone(t *testing.T) {
	bare := stored(false, map[string]map[string]string{"db-config": nil})
	for _, c := range []Cluster{stored(false, nil), bare} {
		was, err := c.Read(t.Context())
		require.NoError(t, err)
		require.NoError(t, c.Pause(t.Context(), 10))
		require.NoError(t, c.Resume(t.Context(), 11, Resume{Pause: was.Pause, Forget: true, Initialize: new("")}))
	}
	require.Empty(t, annotations(t, bare, "db-config"))

	_, err := stored(false, map[string]map[string]string{"db-config": {"config": "pause"}}).Read(t.Context())
	require.Equal(t, api.CauseRefused, api.CauseOf(err))
}

func TestPostgresPatroniForgetsTheOldDatabaseOnce(t *testing.T) {
	c := stored(false, map[string]map[string]string{
		"db-config": {"initialize": "7", "history": "[]"},
		"db-leader": {"leader": "db-1", "optime": "99", "ttl": "30"},
		"db-sync":   {"leader": "db-1", "sync_standby": "db-0"},
	})
	require.NoError(t, c.Resume(t.Context(), 11, Resume{Forget: true, Initialize: new("")}))
	require.NoError(t, c.Resume(t.Context(), 11, Resume{Forget: true, Initialize: new("8")}), "a repeat")
	require.Empty(t, annotations(t, c, "db-config"))
	require.Empty(t, annotations(t, c, "db-sync"))
	require.Equal(t, map[string]string{"ttl": "30"}, annotations(t, c, "db-leader"))
}
