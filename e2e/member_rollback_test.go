//go:build e2e && faults

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/e2e/bed"
	mb "github.com/drydock-ops/drydock/e2e/memberbed"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

func TestMemberAttachThatGoesWrongIsRefusedOrTakenBack(t *testing.T) {
	t.Parallel()
	db := (&mb.Set{Bed: bed.New(t), Name: "db", Bare: true}).Idle("backend: valkey")
	name := db.Namespace + "/db"
	// With the OrderedReady policy, the StatefulSet controller never replaces a pod that is not ready.
	ordered := strings.Replace(db.Kubectl("get", "statefulset", "db", "--output", "yaml"), "podManagementPolicy: Parallel", "podManagementPolicy: OrderedReady", 1)
	db.Kubectl("replace", "--force", "--filename", db.WriteFile("ordered.yaml", ordered))
	db.Replicas = 2
	db.NewVolume(0)
	db.NewVolume(1)
	db.Kubectl("scale", "statefulset", "db", "--replicas", "2")
	before := db.ReadyPods("app=db", 2)

	db.Apply("apiVersion: v1\nkind: LimitRange\nmetadata: {name: most}\nspec: {limits: [{type: Container, max: {cpu: 200m}, defaultRequest: {cpu: 10m}}]}")
	db.Drydock("member", "attach", name, "--limits", "cpu=1").Expect(3, "maximum cpu usage per Container is 200m")

	db.Drydock("member", "attach", name, "--image", absentImage, "--timeout", "3m").Expect(1, "serves as before", absentImage)
	after := db.Pods("app=db")
	require.Len(t, after, 2)
	require.Equal(t, before[0].UID, after[0].UID, "the other member was never restarted")
	require.False(t, kubemember.Hooked(&after[1]))
	require.Empty(t, kubemember.Down(&after[1], ""))
	require.Empty(t, db.Kubectl("get", "service", "db", "--output", "jsonpath={.spec.publishNotReadyAddresses}"))
	require.NotContains(t, db.Kubectl("get", "roles,rolebindings", "--output", "name"), "drydock-hook")

	db.Drydock("member", "attach", name, "--limits", "cpu=150m", "--grace-period", "5s").Expect(0, "is attached")
	db.Drydock("member", "attach", name, "--grace-period", "5s").Expect(0, "already attached")
	db.Drydock("member", "attach", name, "--print").Expect(0, "cpu: 150m")
}
