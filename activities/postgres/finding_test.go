package postgres

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/postgres/patroni"
	"github.com/drydock-ops/drydock/kube/stop"
)

func TestPostgresMembersStartOnlyAsOneKnownDatabase(t *testing.T) {
	stale := []string{"data-db-1"}
	require.NoError(t, finding{data: api.PostgresUnchanged, mayOverwrite: true}.objection("data-db-0"))
	require.NoError(t, finding{data: api.PostgresRestored}.objection("data-db-0"))
	for want, f := range map[string]finding{
		"no database is there":               {data: api.PostgresRemoved},
		"may have removed the old data":      {mayOverwrite: true},
		"the old or the restored database":   {},
		"standbys have the old one on data-": {stale: stale},
		"could take over":                    {data: api.PostgresRestored, stale: stale},
	} {
		err := f.objection("data-db-0")
		require.ErrorContains(t, err, want)
		require.Equal(t, api.CauseNeedsAttention, api.CauseOf(err))
	}
}

func TestPostgresEndingPutsBackWhatWasThereUnlessItBootstrapped(t *testing.T) {
	paused := patroni.Pause("true")
	for name, c := range map[string]struct {
		data                      api.PostgresData
		clone                     bool
		was, configured, replicas int32
		resume                    patroni.Resume
	}{
		"failed":       {data: api.PostgresUnchanged, was: 2, configured: 3, replicas: 2, resume: patroni.Resume{Pause: paused}},
		"failed clone": {data: api.PostgresUnchanged, clone: true, configured: 3, resume: patroni.Resume{Pause: paused}},
		"in place": {
			data: api.PostgresRestored, was: 2, configured: 3, replicas: 2, resume: patroni.Resume{
				Pause: paused, Forget: true, Initialize: new("7"),
			},
		},
		"lone clone": {data: api.PostgresRestored, clone: true, replicas: 1, resume: patroni.Resume{Forget: true, Initialize: new("")}},
		"clone": {
			data: api.PostgresRestored, clone: true, configured: 3, replicas: 3, resume: patroni.Resume{Forget: true, Initialize: new("7")},
		},
	} {
		to, resume := finding{data: c.data, systemID: "7"}.ending(c.clone, stop.State{Replicas: c.was}, c.configured, paused)
		require.Equal(t, c.replicas, to.Replicas, name)
		require.Equal(t, c.resume, resume, name)
	}
}

func TestStatusOfARejectedPodDoesNotShowThatItNeverStarted(t *testing.T) {
	waiting := corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}}
	pod := &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{waiting}}}
	require.True(t, remembered(pod))
	pod.Status.Message = "Pod was rejected: Predicate NodeAffinity failed"
	require.False(t, remembered(pod))
}
