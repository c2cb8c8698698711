//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube"
)

func TestRegistryChangeBetweenSubmitAndGrantIsRefused(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{})
	b.StartWorker(reg.Config(), "registry")
	garbage := reg.Garbage("app:v1")
	b.Claim("another")
	refusedAfter := func(moment bed.Moment, message string, change func(job string)) {
		t.Helper()
		hold := b.Hold(moment)
		id := b.Begin(exclusively)
		change(kube.Name(hold.Reached()))
		hold.Release()
		requireOutcome(b, reg, id, api.OutcomeRefused, message)
		require.NotContains(t, b.Kubectl("get", "events", "--field-selector", "reason=Scheduled"), kube.Name(id), "the executor started")
		require.True(t, reg.Stores(garbage))
	}

	refusedAfter(bed.After("Submit"), "Job", func(job string) {
		b.Kubectl("patch", "job", job, "--type=json", "--patch", `[{"op": "remove", "path": "/spec/template/spec/schedulingGates"}]`)
	})
	requireServing(b, reg)

	// Pausing the rollout keeps the pods as they are, so only the comparison of the source can object.
	b.Kubectl("rollout", "pause", "deployment", reg.Name)
	swap := func(claim string) {
		b.Kubectl("patch", "deployment", reg.Name, "--patch", `{"spec": {"template": {"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "`+claim+`"}}]}}}}`)
	}
	refusedAfter(bed.Before("Verify"), "now in directory / of PVC another", func(string) { swap("another") })
	swap(reg.Name)
	b.Kubectl("rollout", "resume", "deployment", reg.Name)
	requireServing(b, reg)

	refusedAfter(bed.Before("Grant"), "the claim was registry (UID", func(string) {
		b.Kubectl("delete", "pvc", reg.Name, "--wait=false")
		b.Kubectl("patch", "pvc", reg.Name, "--type=merge", "--patch", `{"metadata": {"finalizers": null}}`)
		b.Kubectl("wait", "--for=delete", "pvc/"+reg.Name)
		b.Claim(reg.Name)
	})
}
