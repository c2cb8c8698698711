package patroni

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func member(role, state string, timeline int) corev1.Pod {
	status := fmt.Sprintf(`{"api_url": "http://10.0.0.1:8008/patroni", "role": %q, "state": %q, "timeline": %d}`, role, state, timeline)
	return corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: role, Annotations: map[string]string{"status": status}}}
}

func TestPostgresPatroniServesOnlyWithALeaderAndEveryMemberOnTheRestoredTimeline(t *testing.T) {
	state := State{Scope: "db", Initialize: "7"}
	leader, replica := member("primary", "running", 4), member("replica", "running", 4)
	require.NoError(t, state.Serves([]corev1.Pod{leader, replica}, "7", 3))
	require.NoError(t, state.Serves([]corev1.Pod{member("master", "running", 3)}, "7", 3))
	for want, pods := range map[string][]corev1.Pod{
		"no status from Patroni":         {leader, {}},
		`state "creating replica"`:       {leader, member("replica", "creating replica", 0)},
		"not on the restored timeline 3": {leader, member("replica", "running", 2)},
		"none of its pods is":            {replica, member("standby_leader", "running", 4)},
	} {
		require.ErrorContains(t, state.Serves(pods, "7", 3), want)
	}
	require.ErrorContains(t, state.Serves([]corev1.Pod{leader}, "8", 3), "the restored one has 8")

	state.Pause = Pause("true")
	require.ErrorContains(t, state.Serves([]corev1.Pod{member("primary", "stopped", 0)}, "7", 3), "patronictl resume db")
}

func TestPostgresPatroniScopeIsToldByTheLabelsOfItsObjects(t *testing.T) {
	own := map[string]string{"app": "db", "cluster-name": "db", "group": "1", "instance": "a"}
	state := State{Scope: "db", Configured: true, Labels: map[string]string{"cluster-name": "db", "chart": "patroni"}}
	require.True(t, state.SameScope(own, map[string]string{"app": "db-b", "cluster-name": "db"}))
	require.False(t, state.SameScope(own, map[string]string{"app": "db", "cluster-name": "billing"}))

	citus := State{Scope: "db-1", Configured: true, Labels: map[string]string{"cluster-name": "db", "group": "1"}}
	require.True(t, citus.SameScope(own, map[string]string{"cluster-name": "db", "group": "1"}))
	require.False(t, citus.SameScope(own, map[string]string{"cluster-name": "db", "group": "2"}))
}
