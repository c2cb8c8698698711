//go:build e2e && faults

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/app/saved"
)

func TestAppIsDeletedByAChartWithNoTargets(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	w := newAppWorld(b, 0, nil)
	w.install(appCRD(), appWidget("a", "labels: {app_id: shop}"), appConfigMap("theirs"))
	w.kubectl("label", "crd/widgets.$GROUP", "app_id=shop")
	temporal := bed.Image(t, "temporal", bed.Tool("bin/temporal")+"=/usr/local/bin/temporal")
	r := installChart(b, fmt.Sprintf("image: %q\napps: {namespaces: [%s, %s, kube-system]}\ntemporal: {bundled: {image: %q}}\n", bed.DrydockImage(t), w.Namespace, b.Namespace, temporal))
	for _, namespace := range []string{"kube-system", b.Namespace} {
		b.Start("kubectl", "auth", "can-i", "delete", "configmaps", "--namespace", namespace, "--as", "system:serviceaccount:"+b.Namespace+":drydock").Wait().Expect(1, "no")
	}
	r.drydock(1, "doctor").Expect(0)
	r.drydock(1, "app", "delete", "shop", "--yes").Expect(3, "apps-cluster.yaml")
	r.upgrade("--set", "appsClusterWide=true")
	r.drydock(1, "app", "delete", "shop", "--yes").Expect(0, "2 deleted")
	w.gone("crd/widgets.$GROUP")
	w.there("configmap/theirs")

	require.Contains(t, b.Kubectl("get", "secrets", "--selector", saved.Label, "--output", "name"), "drydock-undo-")
	b.Kubectl("create", "secret", "generic", "other")
	for _, args := range [][]string{{"delete", "secret", "other"}, {"create", "secret", "generic", "another"}} {
		args = append(args, "--dry-run=server", "--namespace", b.Namespace, "--as", "system:serviceaccount:"+b.Namespace+":drydock")
		b.Start("kubectl", args...).Wait().Expect(1, "only the Secrets with its saved objects")
	}
}

// A stalled activity never learns of the cancellation from Temporal, so only its check of the ledger can stop it.
func TestAppDeletionStopsBetweenTheDeletesOfAWave(t *testing.T) {
	t.Parallel()
	w := appAlone(bed.New(t))
	w.app(0, "record", "-f", w.install(
		appWith(appObject("v1", "Service", "outside", "finalizers: [example.com/hold]"), "spec: {ports: [{port: 443}]}"),
		appWith(appObject("discovery.k8s.io/v1", "EndpointSlice", "addresses", "labels: {kubernetes.io/service-name: outside}"), "addressType: IPv4, endpoints: []")))
	deaf := w.Stall(bed.Before("AppDeleteWave"))
	id := w.Begin(api.AppDeleteRequest{Target: w.Namespace})
	deaf.Reached()
	deaf.Release()
	w.kubectl("wait", "service/outside", "--for", "jsonpath={.metadata.deletionTimestamp}", "--timeout", "4m")
	require.NoError(t, w.Client.Cancel(w.Ctx, id))
	w.Eventually(func() error { return holds(w.Returned(id, "Revoke") > 0, "the grant is revoked") })
	w.release("service/outside")
	w.ended(id, api.OutcomeCanceled).has(api.AppLeft, "EndpointSlice/addresses")
	w.there("endpointslice/addresses")
}

func TestAppDeletionAsksAgainForWhatAPolicyTurnedDown(t *testing.T) {
	t.Parallel()
	w := appAlone(bed.New(t))
	file := w.install(appConfigMap("guarded"), appObject("v1", "Secret", "user", "finalizers: [example.com/hold]"))
	const admission = "apiVersion: admissionregistration.k8s.io/v1, metadata: {name: $NS}"
	w.install(`{kind: ValidatingAdmissionPolicy, `+admission+`, spec: {validations: [{expression: "false", message: it is in use}], matchConstraints: `+
		`{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}, resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [configmaps]}]}}}`,
		`{kind: ValidatingAdmissionPolicyBinding, `+admission+`, spec: {policyName: $NS, validationActions: [Deny]}}`)
	deletable := func(want bool) {
		w.Eventually(func() error {
			attempt := w.Start("kubectl", "delete", "configmap/guarded", "--namespace", w.Namespace, "--dry-run=server").Wait()
			return holds((attempt.Status == 0) == want, "the policy has changed: "+attempt.Stderr)
		})
	}
	deletable(false)
	w.app(1, "delete", "-f", file, "--timeout", "1s").says("it is in use").has(api.AppLeft, "ConfigMap/guarded")

	id := w.Begin(api.AppDeleteRequest{Target: w.Namespace, AppSource: api.AppSource{Namespace: w.Namespace, Objects: []api.AppRef{
		{APIVersion: "v1", Kind: "ConfigMap", Name: "guarded"}, {APIVersion: "v1", Kind: "Secret", Name: "user"},
	}}})
	w.AwaitStatus(id, func(s api.Status) bool { return strings.Contains(s.Waiting, "example.com/hold") })
	w.kubectl("delete", "validatingadmissionpolicybinding/$NS")
	deletable(true)
	w.release("secret/user")
	w.ended(id, api.OutcomeSucceeded).has(api.AppDeleted, "ConfigMap/guarded", "Secret/user")
}

func TestAppNamespaceThatIsStuckNamesItsFinalizer(t *testing.T) {
	t.Parallel()
	w := appAlone(bed.New(t))
	finalize := func(finalizers ...corev1.FinalizerName) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}, Spec: corev1.NamespaceSpec{Finalizers: finalizers}}
		w.Eventually(func() error {
			_, err := w.Kube.CoreV1().Namespaces().Finalize(w.Ctx, namespace, metav1.UpdateOptions{})
			return kube.IgnoreNotFound(err)
		})
	}
	finalize(corev1.FinalizerKubernetes, "example.com/tenant")
	t.Cleanup(func() { finalize(corev1.FinalizerKubernetes) })
	w.app(1, "delete", "-f", w.file(appNamespace), "--timeout", "1s").says("finalizer example.com/tenant (likely owner: the controller of example.com)").has(api.AppStuck, "Namespace/$NS")
}
