package app

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Tool is the type of a Deployer. Its values are stored in plans, so they must not change.
type Tool string

const (
	helm          Tool = "Helm release"
	fluxRelease   Tool = "Flux HelmRelease"
	kustomization Tool = "Flux Kustomization"
	argoCD        Tool = "Argo CD application"
	kapp          Tool = "kapp app"
	applySet      Tool = "ApplySet"
	cliUtils      Tool = "cli-utils inventory"
)

// Deployer is one installation by another tool, such as a Helm release. It is identified by its marks: the labels and
// annotations that the tool puts on the objects that it applies.
type Deployer struct {
	Tool      Tool   `json:"tool"`
	Namespace string `json:"namespace,omitempty"`
	// Name is an opaque ID if the tool's marks contain no readable name.
	Name string `json:"name"`
}

func (d Deployer) String() string { return string(d.Tool) + " " + d.path() }

func (d Deployer) path() string { return strings.TrimPrefix(d.Namespace+"/"+d.Name, "/") }

// Record is a tool's own record of a deployer, such as Helm's release Secret. It shows that the deployer exists even if
// none of its objects is left.
type Record struct {
	Deployer
	// Title is the deployer's readable name, which differs from Name if that is an opaque ID.
	Title string
}

// deployersOf reads the marks that each tool sets on the objects that it applies.
func deployersOf(kind schema.GroupKind, meta *metav1.ObjectMeta) (deployers []Deployer) {
	labels, annotations := meta.Labels, meta.Annotations
	if kind == Endpoints {
		labels = nil // Kubernetes copies them from the Service.
	}
	for _, d := range []Deployer{
		{helm, annotations["meta.helm.sh/release-namespace"], annotations["meta.helm.sh/release-name"]},
		{fluxRelease, labels["helm.toolkit.fluxcd.io/namespace"], labels["helm.toolkit.fluxcd.io/name"]},
		{kustomization, labels["kustomize.toolkit.fluxcd.io/namespace"], labels["kustomize.toolkit.fluxcd.io/name"]},
		argoApplication(kind, meta, labels),
		{Tool: kapp, Name: labels["kapp.k14s.io/app"]},
		{Tool: applySet, Name: labels["applyset.kubernetes.io/part-of"]},
		{Tool: cliUtils, Name: annotations["config.k8s.io/owning-inventory"]},
	} {
		if d.Name != "" {
			deployers = append(deployers, d)
		}
	}
	return deployers
}

// argoApplication reads whichever of its tracking methods Argo CD has used. The result has no name if it used none.
func argoApplication(kind schema.GroupKind, meta *metav1.ObjectMeta, labels map[string]string) Deployer {
	name := labels["argocd.argoproj.io/instance"]
	id := meta.Annotations["argocd.argoproj.io/tracking-id"]
	switch {
	case id != "":
		// The ID is APPLICATION:GROUP/KIND:NAMESPACE/NAME. Argo CD ignores one that was copied from another object.
		application, object, _ := strings.Cut(id, ":")
		groupKind, path, _ := strings.Cut(object, ":")
		// A cluster-scoped object's ID has the application's namespace, so only the end of the path is compared.
		if !strings.HasSuffix(groupKind, "/"+kind.Kind) || !strings.HasSuffix(path, meta.Namespace+"/"+meta.Name) {
			return Deployer{}
		}
		name = application
	case kind != CRD && slices.ContainsFunc(meta.ManagedFields, writtenByArgoCD):
		// Charts set this label too, so it counts only where Argo CD has applied the object. Argo CD does not track CRDs.
		name = cmp.Or(name, labels["app.kubernetes.io/instance"])
	}
	// An application outside Argo CD's own namespace is written NAMESPACE_NAME.
	if namespace, short, qualified := strings.Cut(name, "_"); qualified {
		return Deployer{argoCD, namespace, short}
	}
	return Deployer{Tool: argoCD, Name: name}
}

func writtenByArgoCD(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == "argocd-controller" || entry.Manager == "argocd-application-controller"
}

// recordOf returns nil unless the object is a tool's record of a deployer.
func recordOf(kind schema.GroupKind, meta *metav1.ObjectMeta) *Record {
	labels := meta.Labels
	switch {
	case (kind == Secret || kind == ConfigMap) && labels["owner"] == "helm" &&
		strings.HasPrefix(meta.Name, "sh.helm.release.v1."+labels["name"]+".v"):
		return &Record{Deployer{helm, meta.Namespace, labels["name"]}, labels["name"]}
	case labels["kapp.k14s.io/app-change-app-label"] != "" && labels["kapp.k14s.io/app-change-app"] != "":
		return &Record{Deployer{Tool: kapp, Name: labels["kapp.k14s.io/app-change-app-label"]}, labels["kapp.k14s.io/app-change-app"]}
	case labels["applyset.kubernetes.io/id"] != "":
		return &Record{Deployer{Tool: applySet, Name: labels["applyset.kubernetes.io/id"]}, meta.Name}
	case labels["cli-utils.sigs.k8s.io/inventory-id"] != "":
		return &Record{Deployer{Tool: cliUtils, Name: labels["cli-utils.sigs.k8s.io/inventory-id"]}, meta.Name}
	}
	return nil
}

// pruning describes the custom resources whose controllers delete what they deployed when the resource is deleted.
// honors is the part of a mark to keep by which that controller spares an object.
var pruning = map[Tool]struct {
	kind   schema.GroupKind
	honors string
}{
	fluxRelease:   {schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}, helmPolicy},
	kustomization: {schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}, "kustomize.toolkit.fluxcd.io/"},
	argoCD:        {schema.GroupKind{Group: "argoproj.io", Kind: "Application"}, "Delete=false"},
}

// pruners returns the Flux and Argo CD resources whose deletion would make their controller delete an object.
func (w *World) pruners(o *Object) (resources []*Object) {
	for _, d := range o.Deployers {
		tool, prunes := pruning[d.Tool]
		if !prunes || strings.Contains(o.Keep, tool.honors) {
			continue
		}
		for _, resource := range w.byKind[tool.kind] {
			// Each of these controllers does that work under a finalizer.
			if resource.Name == d.Name && (d.Namespace == "" || resource.Namespace == d.Namespace) && resource.awaitsOperator() {
				resources = append(resources, resource)
			}
		}
	}
	return resources
}
