//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
)

// While an aggregated API is down, no namespace in the cluster can finish terminating.
func TestAppObjectsOfAnAPIThatIsDownAreUnknown(t *testing.T) {
	w := appAlone(bed.New(t, bed.Options{Alone: true}))
	service := w.install(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.$GROUP}, spec: {group: $GROUP, version: v1, ` +
		`groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true, service: {namespace: $NS, name: absent}}}`)
	w.app(0, "record", "-f", w.install(appNamespace, appConfigMap("settings")), "-f", w.file(appWidget("hidden"), appConfigMap("never-applied")))
	w.app(0, "reconcile").has(api.AppUnknown, "Widget/hidden").has(api.AppMissing, "ConfigMap/never-applied").has(api.AppPresent, "ConfigMap/settings")

	result := w.app(1, "delete").says("APIService v1.$GROUP is not available").has(api.AppDeleted, "ConfigMap/settings").has(api.AppUnknown, "Widget/hidden", "Namespace/$NS")
	require.Contains(t, fmt.Sprint(result.Report.Warnings), "cannot be seen")
	require.Equal(t, 1, result.Report.Removed.Rows)
	w.there("namespace/$NS")

	// If the APIService is part of the app, it is deleted too, so none of the namespace's contents is unknown.
	w.app(0, "delete", "-f", service, "-f", w.file(appNamespace)).has(api.AppDeleted, "APIService/v1.$GROUP", "Namespace/$NS")
	w.app(0, "reconcile").has(api.AppMissing, "Widget/hidden")
}
