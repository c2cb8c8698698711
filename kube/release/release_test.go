package release

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAHostNameMeansAServiceOnlyInTheFormsOfTheClustersDNS(t *testing.T) {
	for host, service := range map[string]string{
		"temporal":                            "own/temporal",
		"frontend.temporal":                   "temporal/frontend",
		"frontend.temporal.svc":               "temporal/frontend",
		"frontend.temporal.svc.cluster.local": "temporal/frontend",
		"temporal.example.com":                "/",
		"10.0.0.7":                            "/",
		"fd00::7":                             "/",
	} {
		namespace, name := serviceOf(host, "own")
		require.Equal(t, service, namespace+"/"+name, host)
	}
}

func TestTheWorkersSettingsAreReadFromTheirEnvironment(t *testing.T) {
	env := []corev1.EnvVar{
		{Name: "TEMPORAL_ADDRESS", Value: "127.0.0.1:7233"}, {Name: "TEMPORAL_NAMESPACE", Value: "ops"},
		{Name: "DRYDOCK_TASK_QUEUE", Value: "eu"}, {Name: "OTHER", ValueFrom: &corev1.EnvVarSource{}},
	}
	require.Equal(t, Temporal{Address: "127.0.0.1:7233", Namespace: "ops", TaskQueue: "eu"}, readTemporal(env))
	require.True(t, Release{Temporal: readTemporal(env)}.Bundled())

	later := readTemporal(append(env, corev1.EnvVar{Name: "TEMPORAL_ADDRESS", Value: "temporal:7233"}))
	require.False(t, Release{Temporal: later}.Bundled(), "Kubernetes takes a variable's last value")
	require.True(t, readTemporal(append(env, corev1.EnvVar{Name: "TEMPORAL_TLS_CLIENT_KEY_PATH", Value: "/key"})).Private)
	require.True(t, readTemporal(append(env, corev1.EnvVar{Name: "DRYDOCK_TASK_QUEUE", ValueFrom: &corev1.EnvVarSource{}})).Private)
}

func TestSeveralPodsAreOneReleaseAndADeletedOneIsNone(t *testing.T) {
	meta := metav1.ObjectMeta{Namespace: "ops", Labels: map[string]string{nameLabel: "drydock"}}
	require.Len(t, add(add(nil, meta, corev1.PodSpec{}), meta, corev1.PodSpec{}), 1)

	meta.DeletionTimestamp = &metav1.Time{}
	require.Empty(t, add(nil, meta, corev1.PodSpec{}))
}
