package postgres

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
)

func statefulSet(pgdata string, mounts ...corev1.VolumeMount) *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: appsv1.StatefulSetSpec{
		Replicas: new(int32(2)), VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}},
	}}
	set.Spec.Template.Spec.Containers = []corev1.Container{
		{Name: "exporter"}, {Name: "postgres", Env: []corev1.EnvVar{{Name: "PGDATA", Value: pgdata}}, VolumeMounts: mounts},
	}
	return set
}

func TestPostgresDataDirectoryIsFoundOnItsVolume(t *testing.T) {
	data := corev1.VolumeMount{Name: "data", MountPath: "/pg/"}
	for want, set := range map[string]*appsv1.StatefulSet{
		"15/main": statefulSet("/pg/15/main/", data),
		"sub":     statefulSet("/pg", corev1.VolumeMount{Name: "data", MountPath: "/pg", SubPath: "sub"}),
	} {
		l, err := findLayout(set, Config{Volume: "data"})
		require.NoError(t, err)
		require.Equal(t, []string{want, "data-db-0", "postgres"}, []string{l.directory, l.claim, l.container.Name})
	}
	for want, set := range map[string]*appsv1.StatefulSet{
		"is the root of volume":      statefulSet("/pg", data),
		"set the target's dataDirec": statefulSet("/pg/$(VERSION)", data),
		"not at a fixed path":        statefulSet("/pgdata/main", data),
		"hide restored files":        statefulSet("/pg/main", data, corev1.VolumeMount{Name: "wal", MountPath: "/pg/main/pg_wal"}),
		"mounts volume data read-wr": statefulSet("/pg/main"),
	} {
		_, err := findLayout(set, Config{Volume: "data"})
		require.ErrorContains(t, err, want)
		require.Equal(t, api.CauseRefused, api.CauseOf(err))
	}
}

func TestPostgresStandbysAreOnlyTheStatefulSetsOwnClaims(t *testing.T) {
	l, err := findLayout(statefulSet("/pg/main", corev1.VolumeMount{Name: "data", MountPath: "/pg"}), Config{Volume: "data"})
	require.NoError(t, err)
	claims := []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data-db-2"}}}
	for _, name := range []string{"data-db-0", "data-db-1", "data-db-7", "data-db-01", "data-db-1-0", "data-db-test-0", "wal-db-1"} {
		claims = append(claims, corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "bound"},
		})
	}
	require.Equal(t, []string{"data-db-1", "data-db-7"}, l.standbys(claims))
}
