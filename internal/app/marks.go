package app

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// keepMarks are the annotations by which other tools are told not to delete an object.
var keepMarks = []struct {
	// A mark with no value counts whatever value it has.
	key, value string
	// alsoLabel is set if the tool reads a label of that key too.
	alsoLabel bool
}{
	{key: "helm.sh/resource-policy", value: "keep"},
	{key: "kapp.k14s.io/delete-strategy", value: "orphan"},
	// With these, a manifest says that kapp is only to wait for the object or to ignore it, since someone else makes it.
	{key: "kapp.k14s.io/exists"},
	{key: "kapp.k14s.io/noop"},
	{key: "argocd.argoproj.io/sync-options", value: "Delete=false"},
	{key: "argocd.argoproj.io/sync-options", value: "Prune=false"},
	{key: "kustomize.toolkit.fluxcd.io/prune", value: "disabled", alsoLabel: true},
	{key: "kustomize.toolkit.fluxcd.io/reconcile", value: "disabled", alsoLabel: true},
	{key: "kustomize.toolkit.fluxcd.io/ssa", value: "Ignore", alsoLabel: true},
	{key: "cli-utils.sigs.k8s.io/on-remove", value: "keep"},
	{key: "client.lifecycle.config.k8s.io/deletion", value: "detach"},
}

// KeepMark returns the label or annotation that asks to keep an object, or "". The tools differ in whether
// they allow another case, white space or a list of options, so all three are allowed for each.
func KeepMark(labels, annotations map[string]string) string {
	for _, mark := range keepMarks {
		options, annotated := annotations[mark.key]
		switch {
		case mark.value == "" && annotated:
			return mark.key
		case mark.value == "":
		case hasOption(options, mark.value), mark.alsoLabel && hasOption(labels[mark.key], mark.value):
			return mark.key + ": " + mark.value
		}
	}
	return ""
}

func hasOption(options, wanted string) bool {
	for option := range strings.SplitSeq(options, ",") {
		if strings.EqualFold(strings.TrimSpace(option), wanted) {
			return true
		}
	}
	return false
}

func gitOps(meta *metav1.ObjectMeta) string {
	tracked, _, _ := strings.Cut(meta.Annotations["argocd.argoproj.io/tracking-id"], ":")
	for _, mark := range [][2]string{
		{"Argo CD application ", tracked},
		{"Argo CD application ", meta.Labels["argocd.argoproj.io/instance"]},
		{"Flux Kustomization ", meta.Labels["kustomize.toolkit.fluxcd.io/name"]},
		{"Flux HelmRelease ", meta.Labels["helm.toolkit.fluxcd.io/name"]},
	} {
		if mark[1] != "" {
			return mark[0] + mark[1]
		}
	}
	for _, entry := range meta.ManagedFields {
		switch {
		case writtenByArgoCD(entry):
			return "Argo CD"
		case entry.Manager == "kustomize-controller", entry.Manager == "helm-controller":
			return "Flux"
		}
	}
	return ""
}

func makers(meta *metav1.ObjectMeta) (names []string) {
	if name := meta.Labels["app.kubernetes.io/managed-by"]; telling(name) {
		names = append(names, name)
	}
	for _, entry := range meta.ManagedFields {
		if entry.Subresource == "" && entry.FieldsV1 != nil && telling(entry.Manager) && wroteBody(fieldsOf(entry)) {
			names = append(names, entry.Manager)
		}
	}
	return names
}

func fieldsOf(entry metav1.ManagedFieldsEntry) []byte { return entry.FieldsV1.GetRawBytes() }

// wroteBody tells a program that made an object from one that only keeps its status or a finalizer.
func wroteBody(fields []byte) bool {
	if bytes.Contains(fields, []byte(`"f:spec"`)) {
		return true
	}
	var top map[string]json.RawMessage
	_ = json.Unmarshal(fields, &top) // unreadable fields say nothing
	delete(top, "f:metadata")
	delete(top, "f:status")
	return len(top) > 0
}

// telling reports whether a name could be one program's, and not that of a tool that anyone uses.
func telling(name string) bool {
	name = strings.ToLower(name)
	return !strings.HasPrefix(name, "kubectl") &&
		!slices.Contains([]string{"", "helm", "kustomize", "kapp", "kube-controller-manager", "kube-apiserver", "before-first-apply", "default"}, name)
}

// builtInFinalizers are those that Kubernetes clears itself, with what clears them.
var builtInFinalizers = map[string]string{
	metav1.FinalizerDeleteDependents:              "the garbage collector, once the object's dependents are gone",
	metav1.FinalizerOrphanDependents:              "the garbage collector",
	"kubernetes":                                  "the namespace controller, once the namespace is empty and every API answers",
	"kubernetes.io/pvc-protection":                "Kubernetes, once no pod uses the claim",
	"kubernetes.io/pv-protection":                 "Kubernetes, once no claim is bound to the volume",
	"kubernetes.io/pv-controller":                 "Kubernetes, once it has reclaimed the volume",
	"batch.kubernetes.io/job-tracking":            "the Job controller",
	"customresourcecleanup.apiextensions.k8s.io":  "the API server, once every instance is gone",
	"service.kubernetes.io/load-balancer-cleanup": "the cloud's load balancer controller",
}

// LikelyOwner guesses who should clear a finalizer. workload is the app's own candidate, if it has one.
func (f Finalizer) LikelyOwner(workload string) string {
	domain, _, _ := strings.Cut(f.Name, "/")
	switch {
	case builtInFinalizers[f.Name] != "":
		return builtInFinalizers[f.Name]
	case workload != "":
		return workload
	case telling(f.Manager):
		return f.Manager + ", which added it"
	case f.Manager != "":
		return "the controller of " + domain + "; " + f.Manager + " added it"
	}
	return "the controller of " + domain
}
