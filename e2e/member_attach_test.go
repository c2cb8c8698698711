//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	mb "github.com/drydock-ops/drydock/e2e/memberbed"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

func TestMemberAttachKeepsTheOwnHookAndDetachPutsAllBack(t *testing.T) {
	t.Parallel()
	db := (&mb.Set{Bed: bed.New(t), Name: "db", Bare: true}).Idle("backend: valkey")
	name := db.Namespace + "/db"
	db.Kubectl("patch", "statefulset", "db", "--patch",
		`{"spec": {"template": {"spec": {"containers": [{"name": "db", "lifecycle": {"preStop": {"exec": {"command": ["touch", "/bed/own hook"]}}}}]}}}}`)
	template := func() corev1.PodTemplateSpec {
		set, err := db.Kube.AppsV1().StatefulSets(db.Namespace).Get(db.Ctx, "db", metav1.GetOptions{})
		require.NoError(t, err)
		return set.Spec.Template
	}
	published := func() string {
		return db.Kubectl("get", "service", "db", "--output", "jsonpath={.spec.publishNotReadyAddresses}")
	}
	before := template()
	db.Drydock("member", "attach", db.Namespace+"/absent").Expect(3, "absent")
	db.Drydock("member", "attach", name, "--container", "other").Expect(2, `no container "other"`)

	// Applying the printed documents must have the same effect as attach, so attach then finds nothing to do.
	documents := strings.Split(db.Drydock("member", "attach", name, "--grace-period", "3s", "--print").Expect(0).Stdout, "---\n")
	require.Len(t, documents, 4)
	require.Equal(t, before, template())
	db.Apply(documents[0] + "---\n" + documents[1])
	db.Kubectl("patch", "service", "db", "--patch", documents[2])
	db.Kubectl("patch", "statefulset", "db", "--patch", documents[3])
	db.Drydock("member", "attach", name, "--grace-period", "3s").Expect(0, "already attached")
	require.Equal(t, "true", published())

	db.Replicas = 1
	db.NewVolume(0)
	db.Kubectl("scale", "statefulset", "db", "--replicas", "1")
	mb.Guard(db)

	// The pod runs no Valkey, so Drydock cannot empty the member, and holds the pod until its grace period ends.
	m := db.Member(0)
	m.DeleteClaim()
	memberAwaitWaiting(db, m.Operation(1), "its database could not be asked")
	m.DeletePod()
	report := m.Result(1, api.OutcomeSucceeded)
	require.False(t, report.CleanedOut)
	require.Contains(t, report.Warnings[0].Message, "terminated before it was proved empty")
	m.AwaitGone()

	db.NewVolume(0)
	db.Drydock("member", "attach", name, "--grace-period", "5m", "--timeout", "0s").Expect(0, "is attached")
	db.Eventually(func() error {
		pods := db.Pods("app=db")
		return holds(len(pods) == 1 && *pods[0].Spec.TerminationGracePeriodSeconds == 300 && kubemember.Down(&pods[0], "") == "", "the new pod runs")
	})
	db.AwaitGuarded(true)
	_ = os.Remove(filepath.Join(db.Dir, "own hook")) // The pod's own hook may already have run when the first pod was deleted.
	db.Drydock("member", "detach", name).Expect(0, "is detached")
	require.FileExists(t, filepath.Join(db.Dir, "own hook"))
	require.Equal(t, before, template())
	require.Empty(t, published())
	require.NotContains(t, db.Kubectl("get", "roles,rolebindings", "--output", "name"), "drydock-hook")
	db.Drydock("member", "detach", name).Expect(0, "has no hook")

	db.AwaitGuarded(true)
	db.KillWorkers()
	db.Drydock("member", "release", db.Namespace).Expect(0, "Released 1 pod")
	db.AwaitGuarded(false)
}
