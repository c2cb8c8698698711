//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

func TestRegistryMistakesGetClearMessages(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	b.Drydock("list").Expect(1, `no worker is listening on task queue "drydock"`)
	b.StartWorker(fmt.Sprintf("targets: {demo: {registry: {namespace: %s, deployment: absent}}}", b.Namespace), "registry")

	b.Drydock("registry", "gc", "demo", "--address", "127.0.0.1:1").Expect(1, "cannot reach Temporal at 127.0.0.1:1")
	b.Drydock("registry", "gc", "demo", "--task-queue", "idle").Expect(1, `no worker is listening on task queue "idle"`)
	b.Drydock("registry", "gc", "dmeo").Expect(2, `no registry target "dmeo"; it has demo`)
	b.Drydock("status", "nothing").Expect(2, `there is no operation "nothing"`)
	refused := bed.JSON[api.Status](b.Drydock("registry", "gc", "demo", "-o", "json").Expect(3, "absent does not exist"))
	require.Equal(t, api.OutcomeRefused, refused.Outcome)

	for input, message := range map[string]string{
		`{"target": "demo", "dry_run": true}`: `unknown field \"dry_run\"`,
		`{"target": "demo", "minAge": 90}`:    `90 is not a duration`,
		`"demo"`:                              `reading the RegistryGC request`,
	} {
		b.Start("temporal", "workflow", "execute", "--type", api.WorkflowRegistryGC, "--task-queue", "drydock", "--input", input, "-o", "json").
			Wait().Expect(1, message, "BadInput")
	}
	b.NothingLeft()
}

func TestRegistryStartIsWithdrawnIfTheWorkerHasJustDied(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	b.StartWorker(fmt.Sprintf("targets: {demo: {registry: {namespace: %s, deployment: absent}}}", b.Namespace), "registry")
	b.KillWorkers()
	b.Drydock("registry", "check", "demo", "--id", "once").Expect(1, "no worker is listening")

	b.AddWorker()
	require.Empty(t, bed.JSON[struct{ Operations []api.Status }](b.Drydock("list", "-o", "json").Expect(0)).Operations)
	b.Drydock("registry", "check", "demo", "--id", "once").Expect(3, "absent does not exist")
}
