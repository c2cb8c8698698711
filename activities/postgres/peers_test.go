package postgres

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube"
)

func (s *shop) addVolume(name, zone string) {
	in := corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}
	terms := []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{in}}}
	s.add(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}},
	}})
}

func TestPostgresRestoreReadsTheVolumesThatMayBeTheLastPrimarys(t *testing.T) {
	s := newShop(t)
	s.addClaims("data-db-1", "data-db-2")
	for claim, zone := range map[string]string{"data-db-0": "a", "data-db-1": "a", "data-db-2": "b"} {
		s.addVolume(claim, zone)
	}
	j := s.plan(inPlace)
	require.Len(t, j.Job.Peers, 1)
	require.Equal(t, []postgres.Mount{{Path: "/pg", Dir: "/drydock/claims/data-db-1"}}, j.Job.Peers[0].Container.Mounts)
	pod, _, err := j.Executor(t.Context())
	require.NoError(t, err)
	require.True(t, mounts(&corev1.Pod{Spec: pod.Spec}, "data-db-1"))
	require.Empty(t, kube.WritingContainers(&pod.Spec, "data-db-1"))

	s.withPatroni()
	leader := s.addPod(s.set)
	leader.Annotations = map[string]string{"status": `{"api_url": "http://db-2:8008/patroni", "role": "primary"}`}
	leader.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: claimVolume("data-db-2")}}
	s.refuses(inPlace, "patronictl switchover --candidate db-0")
	require.Empty(t, s.plan(api.PostgresRestoreRequest{Target: "db", To: api.PostgresToArchive}).Job.Peers)
}
