//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/deploy"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// approvers sets the test's namespace up for approvals. Ana and Ben may approve there. Eve may only write ConfigMaps.
type approvers struct{ *bed.Bed }

func newApprovers(b *bed.Bed) approvers {
	rules, err := deploy.ApprovalRules()
	require.NoError(b.T, err)
	b.PermitRules(b.Namespace, rules)
	a := approvers{b}
	a.install()
	b.T.Cleanup(a.uninstall)
	b.Kubectl("create", "rolebinding", "approvers", "--role", "drydock-approver", "--user", "ana", "--user", "ben")
	b.Kubectl("create", "role", "writer", "--verb", "create,get,patch", "--resource", "configmaps")
	b.Kubectl("create", "rolebinding", "writer", "--role", "writer", "--user", "eve")
	return a
}

func (a approvers) install() {
	a.Apply(a.Drydock("setup", "approvals", "-n", a.Namespace).Expect(0).Stdout)
}

func (a approvers) uninstall() {
	a.Kubectl("delete", "--ignore-not-found", "validatingadmissionpolicy,validatingadmissionpolicybinding",
		deploy.Approve.Policy(a.Namespace), deploy.Override.Policy(a.Namespace))
}

// as runs the CLI with a kubeconfig that Kubernetes takes for this user's.
func (a approvers) as(user string, args ...string) bed.Output {
	a.T.Helper()
	return a.Drydock(append(args, "--kubeconfig", a.kubeconfig(user))...)
}

func (a approvers) kubeconfig(user string) string {
	config, err := clientcmd.LoadFromFile(os.Getenv("KUBECONFIG"))
	require.NoError(a.T, err)
	require.NoError(a.T, clientcmd.ResolveLocalPaths(config))
	for _, credentials := range config.AuthInfos {
		credentials.Impersonate = user
	}
	path := filepath.Join(a.Dir, user+".kubeconfig")
	require.NoError(a.T, clientcmd.WriteToFile(*config, path))
	return path
}

// proposal waits until an operation awaits approval.
func (a approvers) proposal(id string) api.Proposal {
	a.T.Helper()
	result := a.AwaitStatus(id, func(s api.Status) bool { return s.Step == api.StepApproval || s.Outcome != "" })
	require.Equal(a.T, api.StepApproval, result.Step, result.String())
	return *result.Proposal
}

// approve has Ana approve an operation, which must then succeed.
func (a approvers) approve(id string) api.RawResult {
	a.T.Helper()
	a.proposal(id)
	a.as("ana", "approve", id, "--yes").Expect(0)
	result := a.AwaitEnd(id)
	require.NoError(a.T, result.Err())
	require.Equal(a.T, []string{"ana"}, approvedBy(result))
	return result
}

func approvedBy(result api.RawResult) (names []string) {
	for _, approval := range result.Approvals {
		if approval.Verified {
			names = append(names, approval.Name)
		}
	}
	return names
}

// withRules returns a configuration whose target "demo" is the registry, with these rules in YAML's flow style.
func withRules(registry *bed.Registry, rules string) string {
	return fmt.Sprintf("targets: {demo: %s}\n", strings.Replace(registry.Target(), "{", "{"+rules+", ", 1))
}

func TestRegistryIsCollectedOnlyAsTwoPeopleApproved(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry, people := b.Registry(bed.RegistryOptions{}), newApprovers(b)
	planned := registry.Garbage("app:v1")
	b.StartWorker(withRules(registry, "approval: {count: 2}, limits: {minAge: 36h}"), "registry")
	b.Drydock("registry", "gc", "demo", "--min-age", "1h").Expect(3, "limits.minAge requires at least 36h")

	b.Start("temporal", "workflow", "start", "--task-queue", "drydock", "--type", "RegistryGC", "--workflow-id", "gc", "--input", `{"target": "demo"}`, "--identity", "carl").Wait().Expect(0)
	details := people.proposal("gc").Details
	require.Len(t, details, 1)
	require.Contains(t, details[0], "untagged image app@"+planned.String())
	later := registry.Garbage("app:v2")
	b.Drydock("status", "gc").Expect(0, "0 of 2 approvals", "Remove 0 tags, 1 manifest", planned.String())
	people.as("eve", "approve", "gc", "--yes").Expect(3, "eve lacks the verb approve")
	people.as("ana", "approve", "gc").Expect(3, planned.String(), "pass --yes")
	for range 2 {
		people.as("ana", "approve", "gc", "--yes").Expect(0, "1 of 2 approvals")
	}
	require.True(t, registry.AdmissionOpen() && registry.Stores(planned))

	people.as("ben", "approve", "gc", "--yes", "--reason", "ticket 7").Expect(0)
	result := b.AwaitEnd("gc")
	require.NoError(t, result.Err())
	require.Equal(t, []bool{false, true}, []bool{registry.Stores(planned), registry.Stores(later)})
	require.ElementsMatch(t, []string{"ana", "ben"}, approvedBy(result))
	require.Equal(t, &api.Person{Name: "carl", Source: api.FromTemporal}, result.StartedBy)
	require.JSONEq(t, `{"target": "demo", "minAge": "36h", "undoWindow": "0s", "untaggedAfter": "0s", "judgeByPushes": true, "plan": "gc.review"}`,
		string(result.Options))
	b.Drydock("logs", "gc").Expect(0, `"report":`)
	require.NotContains(t, b.Kubectl("get", "configmaps", "--output", "name"), "drydock-gc")
	b.NeverRevealed(b.Kube.Config.BearerToken)
}
