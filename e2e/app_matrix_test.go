//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube/app/saved"
)

func TestAppFaultMatrix(t *testing.T) {
	runMatrix(t, appSubject, slices.Concat(commonRows("AppPlan", "AppDeleteWave"), killRows("Restore"), killRows("AppSavedBy"), appRows()))
}

// appSubject is an app of three waves. However the operation ends, its report, the inventory and the
// cluster must agree, and running it again must finish the work.
func appSubject(b *bed.Bed) subject {
	w := appAlone(b)
	objects := map[string]string{
		"Widget/a": "widgets.$GROUP/a", "ConfigMap/settings": "configmap/settings", "CustomResourceDefinition/widgets.$GROUP": "crd/widgets.$GROUP",
	}
	w.app(0, "record", "-f", w.install(appCRD(), appWidget("a"), appConfigMap("settings")))
	w.install(appConfigMap("theirs"))
	return subject{request: api.AppDeleteRequest{Target: w.Namespace}, judge: func(raw api.RawResult) {
		result, rows := w.ended(raw.ID, raw.Outcome), w.app(0, "reconcile")
		require.Zero(w.T, rows.Report.Counts[api.AppMissing], "a row outlived its object")
		for item, name := range objects {
			if w.Start("kubectl", "get", w.expand(name), "--namespace", w.Namespace).Wait().Status != 0 {
				result.has(api.AppDeleted, item)
				continue
			}
			require.NotEqual(w.T, api.OutcomeSucceeded, raw.Outcome)
			rows.has(api.AppPresent, item)
			result.has(api.AppLeft, item)
		}
		// Whatever was deleted is saved and has a timer, and an operation that deleted nothing leaves no Secret.
		secrets := w.home.Kubectl("get", "secrets", "--selector", saved.Selector(raw.ID).LabelSelector, "--output", "name")
		if result.Report.Removed.Objects > 0 || !result.Report.Undo.Until.IsZero() {
			require.NotEmpty(w.T, secrets)
			_, err := w.Temporal.DescribeWorkflow(w.Ctx, raw.ID+".expire", "")
			require.NoError(w.T, err)
		} else {
			require.Empty(w.T, secrets)
		}
		if raw.Outcome != api.OutcomeSucceeded {
			w.app(0, "delete")
		}
		w.gone("configmap/settings", "crd/widgets.$GROUP")
		w.there("configmap/theirs")
	}}
}

func appRows() []row {
	between := bed.After("AppDeleteWave")
	outage := func(t *trial, proxy *bed.Proxy) {
		proxy.Cut()
		t.goOn()
		t.Eventually(func() error { return holds(proxy.Refused.Load() > 3, "the worker has tried again") })
		proxy.Mend()
	}
	return []row{
		{name: "the API server is unreachable", outcomes: succeeded, inject: func(t *trial) {
			t.beginAndHold(between)
			outage(t, t.API)
		}},
		{name: "the ledger is unreachable", outcomes: succeeded, prepare: func(t *trial) { t.ledger = t.PostgresLedger() }, inject: func(t *trial) {
			t.beginAndHold(between)
			outage(t, t.ledger)
		}},
		{name: "Temporal restarts", options: bed.Options{Durable: true}, outcomes: succeeded, inject: func(t *trial) {
			t.beginAndHold(between)
			t.KillTemporal()
			t.goOn()
			t.StartTemporal()
		}},
		{name: "reset", outcomes: succeeded, inject: func(t *trial) {
			t.beginAndHold(between)
			temporalCLI(t, "reset", "--type", "FirstWorkflowTask", "--reason", "by the test")
		}},
		{name: "worker killed while a wave waits", outcomes: succeeded, inject: func(t *trial) {
			finalizers := func(list string) {
				t.Kubectl("patch", "configmap/settings", "--namespace", t.request.TargetName(), "--type", "merge", "--patch", `{"metadata":{"finalizers":`+list+`}}`)
			}
			finalizers(`["example.com/hold"]`)
			t.begin()
			t.AwaitStatus(t.id, func(s api.Status) bool { return strings.Contains(s.Waiting, "example.com/hold") })
			t.KillWorkers()
			finalizers("null")
			t.AddWorker()
		}},
		{name: "an old attempt of a wave wakes up after a cancel", outcomes: canceled, inject: func(t *trial) {
			stale := t.Stall(bed.Before("AppDeleteWave"))
			next := t.Hold(bed.Before("AppDeleteWave"))
			t.begin()
			stale.Reached()
			next.Reached()
			require.NoError(t.T, t.Client.Cancel(t.Ctx, t.id))
			t.Eventually(func() error { return holds(t.Returned(t.id, "Revoke") > 0, "the grant is revoked") })
			next.Release()
			t.AwaitEnd(t.id)
			returned := t.Returned(t.id, "AppDeleteWave")
			stale.Release()
			t.Eventually(func() error {
				return holds(t.Returned(t.id, "AppDeleteWave") > returned, "the old attempt has returned")
			})
		}},
	}
}
