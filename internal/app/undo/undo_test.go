package undo

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

// object returns an object whose UID is its name, unless meta gives one.
func object(t *testing.T, apiVersion, kind, name, meta, rest string) *unstructured.Unstructured {
	t.Helper()
	body := &unstructured.Unstructured{}
	text := "{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: " + name + ", " + meta + "}, " + rest + "}"
	require.NoError(t, yaml.Unmarshal([]byte(text), body))
	if body.GetUID() == "" {
		body.SetUID(types.UID(name))
	}
	return body
}

func ownedBy(kind, name string) string {
	return "ownerReferences: [{kind: " + kind + ", name: " + name + ", uid: " + name + ", controller: true}]"
}

func TestDataComesBeforeWorkloadsAndDependentsBeforeOwners(t *testing.T) {
	set := Arrange([]*unstructured.Unstructured{
		object(t, "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "webhook", "", ""),
		object(t, "metrics.example.com/v1", "Gauge", "aggregated", "", ""),
		object(t, "apiregistration.k8s.io/v1", "APIService", "api", "", "spec: {group: metrics.example.com, service: {name: s}}"),
		object(t, "db.example.com/v1", "Cluster", "custom", "", ""),
		object(t, "apps/v1", "Deployment", "deployment", ownedBy("Cluster", "custom"), ""),
		object(t, "apps/v1", "ReplicaSet", "revision", ownedBy("Deployment", "deployment"), ""),
		object(t, "v1", "PersistentVolumeClaim", "claim", ownedBy("Cluster", "custom"), ""),
		object(t, "v1", "Secret", "secret", ownedBy("Cluster", "custom"), ""),
		object(t, "v1", "ServiceAccount", "account", "", ""),
		object(t, "v1", "Namespace", "namespace", "", ""),
	})

	var names []string
	for _, o := range set.Objects {
		names = append(names, o.Name)
	}
	require.Equal(t,
		[]string{"namespace", "account", "secret", "claim", "revision", "deployment", "custom", "api", "aggregated", "webhook"}, names)
}

func TestACycleOfOwnersEnds(t *testing.T) {
	set := Arrange([]*unstructured.Unstructured{
		object(t, "example.com/v1", "Node", "a", ownedBy("Node", "b"), ""), object(t, "example.com/v1", "Node", "b", ownedBy("Node", "a"), ""),
	})

	require.Len(t, set.Objects, 2)
}

func TestOnlyWhatTheAppNeedsIsCreatedAgain(t *testing.T) {
	const hook = "annotations: {helm.sh/hook: pre-install}"
	comes := []*unstructured.Unstructured{
		object(t, "batch/v1", "Job", "running", "", "status: {active: 1}"),
		object(t, "v1", "Pod", "bare", "", "spec: {volumes: [{configMap: {name: mounted}}], serviceAccountName: used}"),
		object(t, "v1", "Secret", "password", hook, ""),
		object(t, "v1", "PersistentVolumeClaim", "data", hook, ""),
		object(t, "v1", "ConfigMap", "mounted", hook, ""),
		object(t, "v1", "ServiceAccount", "used", hook, ""),
		object(t, "v1", "ConfigMap", "output", ownedBy("Job", "done"), ""),
		object(t, "v1", "Service", "selecting", "", "spec: {selector: {app: a}}"),
		object(t, "v1", "Service", "manual", "", ""),
		object(t, "v1", "Endpoints", "manual", "uid: e1", ""),
		object(t, "v1", "PersistentVolume", "static", "", "spec: {claimRef: {uid: data}, persistentVolumeReclaimPolicy: Retain}"),
	}
	stays := []*unstructured.Unstructured{
		object(t, "batch/v1", "Job", "done", "", `status: {conditions: [{type: Complete, status: "True"}]}`),
		object(t, "batch/v1", "Job", "failed", "", `status: {conditions: [{type: Failed, status: "True"}]}`),
		object(t, "batch/v1", "Job", "migrate", "annotations: {argocd.argoproj.io/hook: PreSync}", ""),
		object(t, "batch/v1", "Job", "nightly", ownedBy("CronJob", "cron"), ""),
		object(t, "velero.io/v1", "Restore", "restore", "", `status: {completionTimestamp: "2026-01-01T00:00:00Z"}`),
		object(t, "v1", "ConfigMap", "script", hook, ""),
		object(t, "v1", "Pod", "ended", "", "status: {phase: Succeeded}"),
		object(t, "v1", "Pod", "replica", ownedBy("ReplicaSet", "web"), ""),
		object(t, "v1", "PersistentVolumeClaim", "scratch", ownedBy("Pod", "replica"), ""),
		object(t, "v1", "Endpoints", "selecting", "uid: e2", ""),
		object(t, "coordination.k8s.io/v1", "Lease", "leader", "", "spec: {holderIdentity: replica}"),
		object(t, "v1", "PersistentVolume", "dynamic", "", "spec: {claimRef: {uid: data}, persistentVolumeReclaimPolicy: Delete}"),
	}

	set := Arrange(append(comes[:len(comes):len(comes)], stays...))

	for _, body := range comes {
		require.Empty(t, set.ByUID[body.GetUID()].Skip, keyOf(body))
	}
	for _, body := range stays {
		require.NotEmpty(t, set.ByUID[body.GetUID()].Skip, keyOf(body))
	}
}

func TestTheFirstOfTwoObjectsWithOneNameCounts(t *testing.T) {
	set := Arrange([]*unstructured.Unstructured{
		object(t, "v1", "Secret", "login", "uid: first", "data: {password: b2xk}"),
		object(t, "v1", "Secret", "login", "uid: second", "data: {password: bmV3}"),
	})

	require.Len(t, set.Objects, 1)
	require.EqualValues(t, "first", set.ByUID["second"].Saved.GetUID())
	require.Len(t, set.Superseded, 1)
}

func TestAFreshObjectHasNothingThatKubernetesAssigned(t *testing.T) {
	const generated = "labels: {controller-uid: x, batch.kubernetes.io/controller-uid: x, app: a}"
	for _, c := range []struct{ apiVersion, kind, meta, rest, wantMeta, wantRest string }{
		{
			"v1", "ConfigMap", `resourceVersion: "1", deletionTimestamp: x, finalizers: [foregroundDeletion, a/b], ` + ownedBy("A", "a"), "data: {a: b}",
			"finalizers: [a/b]", "data: {a: b}",
		},
		{
			"batch/v1", "Job", generated, "spec: {selector: {}, template: {metadata: {" + generated + "}}}, status: {active: 1}",
			"labels: {app: a}", "spec: {template: {metadata: {labels: {app: a}}}}",
		},
		{"batch/v1", "Job", generated, "spec: {manualSelector: true, selector: {}}", generated, "spec: {manualSelector: true, selector: {}}"},
		{
			"v1", "Secret", "annotations: {kubernetes.io/service-account.uid: x}", "type: kubernetes.io/service-account-token, data: {token: eA==}",
			"annotations: {}", "type: kubernetes.io/service-account-token, data: {}",
		},
		{
			"v1", "PersistentVolumeClaim", `annotations: {pv.kubernetes.io/bind-completed: "yes"}`, "spec: {volumeName: v}",
			"annotations: {}", "spec: {volumeName: v}",
		},
		{"v1", "Pod", "", "spec: {nodeName: a, ephemeralContainers: []}", "", "spec: {}"},
		{"example.com/v1", "Widget", "", "status: {id: a}", "", "status: {id: a}"},
	} {
		want := object(t, c.apiVersion, c.kind, "o", c.wantMeta, c.wantRest)
		want.SetUID("")

		require.Equal(t, want, Fresh(object(t, c.apiVersion, c.kind, "o", c.meta, c.rest)), c.kind)
	}
}

func TestSameIgnoresOnlyWhatKubernetesAssigns(t *testing.T) {
	service := func(meta, spec string) *unstructured.Unstructured {
		return object(t, "v1", "Service", "s", meta, "spec: {"+spec+"}")
	}
	saved := service("labels: {a: b}", "clusterIP: 10.0.0.1, ports: [{port: 1, nodePort: 30001}]")

	require.True(t, Same(saved, service("uid: new, labels: {a: b, c: d}", "clusterIP: 10.0.0.2, ports: [{port: 1, nodePort: 30002}]")))
	require.False(t, Same(saved, service("labels: {a: b}", "clusterIP: 10.0.0.1, ports: [{port: 2}]")))
	require.False(t, Same(saved, service("labels: {a: b}", "clusterIP: None, ports: [{port: 1}]")))
	require.False(t, Same(saved, service("", "ports: [{port: 1}]")))
}

func TestManagersComeBackWithTheNewOwners(t *testing.T) {
	with := func(entries string) *unstructured.Unstructured {
		return object(t, "v1", "Secret", "s", "managedFields: ["+entries+"]", "")
	}
	applied := with(`{manager: helm, operation: Apply, fieldsV1: {"k:old-uid": {}}}`)
	live := with("{manager: drydock-undo, operation: Update}, {manager: newcomer, operation: Update}")

	entries := Managers(applied, live, map[types.UID]types.UID{"old-uid": "new-uid"})

	require.Len(t, entries, 2)
	require.JSONEq(t, `{"k:new-uid": {}}`, entries[0].FieldsV1.GetRawString())
	require.Equal(t, "newcomer", entries[1].Manager)
	require.Equal(t, Unsettled, SoleManager(applied))
	require.Equal(t, "kubectl", SoleManager(with("{manager: kubectl, operation: Update}, {manager: k, operation: Update, subresource: status}")))
}

func TestAnAdoptedObjectGetsNoSecondController(t *testing.T) {
	live := object(t, "v1", "Pod", "p", ownedBy("A", "a"), "")

	owners := WithOwners(live, []metav1.OwnerReference{{UID: "a"}, {UID: "b", Controller: new(true)}, {UID: "c"}})

	require.Equal(t, append(live.GetOwnerReferences(), metav1.OwnerReference{UID: "c"}), owners)
}
