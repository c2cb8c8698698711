package undo

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drydock-ops/drydock/internal/app"
)

var (
	job                = schema.GroupKind{Group: "batch", Kind: "Job"}
	replicaSet         = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	controllerRevision = schema.GroupKind{Group: "apps", Kind: "ControllerRevision"}
	endpointSlice      = schema.GroupKind{Group: "discovery.k8s.io", Kind: "EndpointSlice"}
	lease              = schema.GroupKind{Group: "coordination.k8s.io", Kind: "Lease"}
)

const (
	skipHook     = "it is a hook"
	skipFinished = "it had finished"
	// SkipRemade is the reason for an object that needs no attention, because it comes back by itself.
	SkipRemade = "its controller makes a new one"
)

// IsRevision reports whether the object is part of a workload's rollout history.
func (o *Object) IsRevision() bool {
	return o.GroupKind == replicaSet || o.GroupKind == controllerRevision
}

// RunsAgain reports whether creating the object repeats work that was under way.
func (o *Object) RunsAgain() bool { return o.GroupKind == job }

func (s *Set) markSkipped() {
	for _, o := range s.Objects {
		switch {
		case finished(o):
			o.Skip = skipFinished
		case s.remade(o):
			o.Skip = SkipRemade
		case isHook(o):
			o.Skip = skipHook
		case o.GroupKind == app.PersistentVolume && reclaimed(o.Saved):
			o.Skip = "it has no data any more"
		}
	}
	for _, o := range s.Objects {
		switch {
		case o.Skip == skipHook && s.needed(o):
			o.Skip = ""
		case o.Skip == "" && s.ofSkippedPod(o):
			o.Skip = "it belonged to a pod that is not created again"
		}
	}
}

func finished(o *Object) bool {
	switch o.GroupKind {
	case job:
		return slices.ContainsFunc(Elements(o.Saved, "status", "conditions"), func(condition *unstructured.Unstructured) bool {
			ends := slices.Contains([]string{"Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"}, Text(condition, "type"))
			return ends && Text(condition, "status") == string(metav1.ConditionTrue)
		})
	case app.Pod:
		return slices.Contains([]string{"Succeeded", "Failed"}, Text(o.Saved, "status", "phase"))
	}
	// Without its status, a pipeline run, a backup or a restore would be carried out again.
	ended := func(field string) bool { return Text(o.Saved, "status", field) != "" }
	return custom(o.GroupKind) && slices.ContainsFunc([]string{"completionTime", "completionTimestamp", "finishedAt"}, ended)
}

// remade reports whether the saved object is out of date, and its controller needs nothing from it.
func (s *Set) remade(o *Object) bool {
	controller := metav1.GetControllerOfNoCopy(o.Saved)
	switch o.GroupKind {
	case app.Pod:
		return controller != nil
	case job:
		return controller != nil && controller.Kind == "CronJob"
	case lease:
		return Text(o.Saved, "spec", "holderIdentity") != ""
	case app.ConfigMap:
		return o.Name == "kube-root-ca.crt" || o.Name == "openshift-service-ca.crt"
	case endpointSlice:
		return strings.HasSuffix(o.Saved.GetLabels()["endpointslice.kubernetes.io/managed-by"], "controller.k8s.io")
	case app.Endpoints:
		service := s.ByKey[app.Key{GroupKind: app.Service, Namespace: o.Namespace, Name: o.Name}]
		if service == nil {
			return false
		}
		selector, _, _ := unstructured.NestedStringMap(service.Saved.Object, "spec", "selector")
		return len(selector) > 0
	}
	return false
}

// isHook reports whether the object is a hook that the app can do without. A hook may also create a Namespace or a CRD, or
// hold the only copy of a password or of a volume's data, and creating those runs nothing.
func isHook(o *Object) bool {
	marks := o.Saved.GetAnnotations()
	lasting := []schema.GroupKind{app.Namespace, app.CRD, app.Secret, app.Claim, app.PersistentVolume}
	return (marks["helm.sh/hook"] != "" || marks["argocd.argoproj.io/hook"] != "") && !slices.Contains(lasting, o.GroupKind)
}

// reclaimed reports whether a volume's storage was to be destroyed with it. Such a volume is held, and never deleted while
// it can be undone. Created again without its PVC, it would be reclaimed at once.
func reclaimed(volume *unstructured.Unstructured) bool {
	return Text(volume, "spec", "claimRef", "uid") != "" && Text(volume, "spec", "persistentVolumeReclaimPolicy") != "Retain"
}

// needed reports whether a workload that comes back names a hook's ConfigMap or ServiceAccount, and so cannot start without it.
func (s *Set) needed(hook *Object) bool {
	if hook.GroupKind != app.ConfigMap && hook.GroupKind != app.ServiceAccount {
		return false
	}
	return slices.ContainsFunc(s.Objects, func(o *Object) bool {
		return o.Skip == "" && o.Namespace == hook.Namespace && slices.Contains(app.Workloads, o.GroupKind) &&
			names(o.Saved.Object["spec"], hook)
	})
}

func names(field any, o *Object) bool {
	switch field := field.(type) {
	case []any:
		return slices.ContainsFunc(field, func(element any) bool { return names(element, o) })
	case map[string]any:
		for key, value := range field {
			reference, _ := value.(map[string]any)
			account := o.GroupKind == app.ServiceAccount && key == "serviceAccountName" && value == o.Name
			config := o.GroupKind == app.ConfigMap && strings.HasPrefix(key, "configMap") && reference["name"] == o.Name
			if account || config || names(value, o) {
				return true
			}
		}
	}
	return false
}

// ofSkippedPod reports whether an object lives only as long as one pod, as an ephemeral volume's PVC does.
func (s *Set) ofSkippedPod(o *Object) bool {
	owners := o.Saved.GetOwnerReferences()
	return len(owners) > 0 && !slices.ContainsFunc(owners, func(reference metav1.OwnerReference) bool {
		owner := s.ByUID[reference.UID]
		return owner == nil || owner.GroupKind != app.Pod || owner.Skip == ""
	})
}
