package app

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const helmPolicy = "helm.sh/resource-policy"

// keepMarks are the annotations by which other tools are told not to delete an object.
var keepMarks = []struct {
	// If value is empty, the annotation counts whatever its value is.
	key, value string
	// alsoLabel is set if the tool reads a label of that key too.
	alsoLabel bool
}{
	// "helm uninstall" deletes no object that has this annotation, although it reports only those that say "keep".
	{key: helmPolicy},
	{key: "kapp.k14s.io/delete-strategy", value: "orphan"},
	// These two tell kapp only to wait for the object or to ignore it, because something else creates it.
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

// KeepMark returns the label or annotation that asks to keep an object, or "". Some tools ignore case, ignore white
// space or accept a list of options, so KeepMark allows all three for every mark.
func KeepMark(labels, annotations map[string]string) string {
	for _, mark := range keepMarks {
		options, annotated := annotations[mark.key]
		switch {
		case mark.value == "" && annotated:
			return strings.TrimSuffix(fmt.Sprintf("%s: %.60s", mark.key, strings.Join(strings.Fields(options), " ")), ": ")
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

// gitOps names the Argo CD or Flux resource that would recreate an object, or returns "". If none of the object's
// deployers is one, its field managers may still show which of the two tools applied it.
func gitOps(deployers []Deployer, meta *metav1.ObjectMeta) string {
	for _, d := range slices.Backward(deployers) {
		if d.Tool == argoCD || d.Tool == kustomization || d.Tool == fluxRelease {
			return string(d.Tool) + " " + d.Name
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

// wroteBody reports whether a field manager wrote more than the object's metadata and status. That tells the program
// that created an object from one that only updates its status or finalizers.
func wroteBody(fields []byte) bool {
	if bytes.Contains(fields, []byte(`"f:spec"`)) {
		return true
	}
	var top map[string]struct{}
	_ = json.Unmarshal(fields, &top) // Fields that cannot be read count as none.
	delete(top, "f:metadata")
	delete(top, "f:status")
	return len(top) > 0
}

// telling reports whether a name could identify a particular controller, unlike that of a general tool such as kubectl.
func telling(name string) bool {
	name = strings.ToLower(name)
	return !strings.HasPrefix(name, "kubectl") &&
		!slices.Contains([]string{
			"", "helm", "kustomize", "kapp", "kube-controller-manager", "kube-apiserver", "before-first-apply", "default",
		}, name)
}

// builtInFinalizers maps each finalizer that Kubernetes clears itself to a description of what clears it, and when.
var builtInFinalizers = map[string]string{
	metav1.FinalizerDeleteDependents:              "the garbage collector, once the object's dependents are gone",
	metav1.FinalizerOrphanDependents:              "the garbage collector",
	"kubernetes":                                  "the namespace controller, once the namespace is empty and every API answers",
	"kubernetes.io/pvc-protection":                "Kubernetes, once no pod uses the PVC",
	"kubernetes.io/pv-protection":                 "Kubernetes, once no PVC is bound to the volume",
	"kubernetes.io/pv-controller":                 "Kubernetes, once it has reclaimed the volume",
	"batch.kubernetes.io/job-tracking":            "the Job controller",
	"customresourcecleanup.apiextensions.k8s.io":  "the API server, once every instance is gone",
	"service.kubernetes.io/load-balancer-cleanup": "the cloud's load balancer controller",
}

// LikelyOwner guesses what should clear a finalizer. workload names the most likely of the app's own workloads, if any.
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
