package api

import (
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// These are the names of the application workflows. The first four return an AppReport, and store an AppItem for each
// object, which WorkflowListItems reads.
const (
	WorkflowAppRecord    = "AppRecord"
	WorkflowAppPreview   = "AppPreview"
	WorkflowAppDelete    = "AppDelete"
	WorkflowAppReconcile = "AppReconcile"
	// WorkflowAppUpload takes a list of AppRef, and returns its name for AppSource.Chunks.
	WorkflowAppUpload = "AppUpload"
)

// These limit the size of a request about one application, and the time that one wave of deletes may take.
const (
	MaxAppObjects      = 100_000
	MaxAppChunkObjects = 2000
	MaxAppChunks       = 200
	MaxAppTimeout      = Duration(24 * time.Hour)
	DefaultAppTimeout  = Duration(5 * time.Minute)
)

// AppRef names a Kubernetes object. Only the group of APIVersion matters: the worker uses a served version.
type AppRef struct {
	// APIVersion is the object's group and version, such as apps/v1.
	APIVersion string `json:"apiVersion"`
	// Kind is the object's kind, such as Deployment.
	Kind string `json:"kind"`
	// Namespace is the object's namespace. If it is empty and the kind is namespaced, the request's namespace is used.
	Namespace string `json:"namespace,omitempty"`
	// Name is the object's name.
	Name string `json:"name"`
	// Keep says that the object's manifest marks it to be kept, whether or not the live object has that mark.
	Keep bool `json:"keep,omitempty"`
}

// Group is the API group, which is empty for the core one.
func (r AppRef) Group() string {
	group, _, ok := strings.Cut(r.APIVersion, "/")
	if ok {
		return group
	}
	return ""
}

// GroupKind is the kind with its group, such as Deployment.apps.
func (r AppRef) GroupKind() string { return strings.TrimSuffix(r.Kind+"."+r.Group(), ".") }

func (r AppRef) String() string {
	return r.GroupKind() + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")
}

var (
	appVersion   = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]{0,252}/)?[a-z][a-z0-9-]{0,62}$`)
	appKind      = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]{0,62}$`)
	appNamespace = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)?$`)
	appRelease   = regexp.MustCompile(`^([a-z0-9]([a-z0-9.-]{0,51}[a-z0-9])?)?$`)
	appChunk     = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// Validate returns BadInput if the reference cannot be that of any Kubernetes object.
func (r AppRef) Validate() error {
	const longestName = 512
	switch {
	case r.Kind == "":
		return BadInput("an object has no kind")
	case !appKind.MatchString(r.Kind):
		return BadInput("%.80q is not a valid Kubernetes kind; write it like ConfigMap", r.Kind)
	case r.APIVersion == "":
		return BadInput("a %s has no apiVersion", r.Kind)
	case !appVersion.MatchString(r.APIVersion):
		return BadInput("%.80q is not an apiVersion; write it like v1 or apps/v1", r.APIVersion)
	case r.Name == "":
		return BadInput("a %s has no name", r.Kind)
	case len(r.Name) > longestName, r.Name == ".", r.Name == "..", strings.ContainsAny(r.Name, "/%"),
		!utf8.ValidString(r.Name), strings.ContainsFunc(r.Name, unicode.IsControl):
		return BadInput("%.80q is not the name of a %s", r.Name, r.Kind)
	}
	return validateAppNamespace(r.Namespace)
}

func validateAppNamespace(name string) error {
	if !appNamespace.MatchString(name) {
		return BadInput("%.80q is not a valid namespace name", name)
	}
	return nil
}

// AppSource says which objects a request is about. With no objects, selector or release it means the app's inventory
// or, if the inventory is empty, the objects that carry the app's label.
type AppSource struct {
	// Objects lists the app's objects, up to 2,000. Longer lists go into Chunks.
	Objects []AppRef `json:"objects,omitempty"`
	// Chunks names further lists of objects, which the workflow AppUpload has stored.
	Chunks []string `json:"chunks,omitempty"`
	// Selector is a Kubernetes label selector that matches the app's objects.
	Selector string `json:"selector,omitempty"`
	// HelmRelease names a release whose own record lists the objects. A deletion removes that record last.
	HelmRelease string `json:"helmRelease,omitempty"`
	// CRDs adds the objects in the crds/ directory of the release's chart.
	CRDs bool `json:"crds,omitempty"`
	// Claims adds the PVCs that the release's StatefulSets have made, or that only its older revisions name.
	Claims bool `json:"claims,omitempty"`
	// Namespace is the default for listed objects that have none, and where a Helm release's record is. It also limits
	// a selector, the app's label or the inventory to that namespace.
	Namespace string `json:"namespace,omitempty"`
	// AllNamespaces allows a deletion by a selector, the app's label or the inventory to span several namespaces.
	AllNamespaces bool `json:"allNamespaces,omitempty"`
}

// Listed reports whether the source names its objects one by one.
func (s AppSource) Listed() bool { return len(s.Objects)+len(s.Chunks) > 0 }

func (s AppSource) validate(app string) error {
	const longestSelector = 4096
	switch {
	case s.Objects != nil && !s.Listed():
		return BadInput("objects is empty; leave it out to mean the app's inventory")
	case s.Listed() && s.Selector != "":
		return BadInput("give either objects or a selector, not both")
	case s.HelmRelease != "" && (s.Listed() || s.Selector != ""):
		return BadInput("--helm-release says which objects are meant; leave out -f and --selector")
	case !appRelease.MatchString(s.HelmRelease):
		return BadInput("%.80q is not the name of a Helm release; give it without a namespace, as \"helm list\" shows it", s.HelmRelease)
	case s.HelmRelease == "" && s.CRDs:
		return BadInput("--crds applies only to a Helm release; add --helm-release NAME")
	case s.HelmRelease == "" && s.Claims:
		return BadInput("--claims applies only to a Helm release; add --helm-release NAME")
	case s.AllNamespaces && s.Namespace != "":
		return BadInput("give either -n (namespace) or --all-namespaces (allNamespaces), not both")
	case len(s.Chunks) > MaxAppChunks:
		return BadInput("the request has %d chunks, and the limit is %d", len(s.Chunks), MaxAppChunks)
	case len(s.Selector) > longestSelector:
		return BadInput("the selector has %d bytes, and the limit is %d", len(s.Selector), longestSelector)
	}
	for _, chunk := range s.Chunks {
		if !appChunk.MatchString(chunk) {
			return BadInput("%.80q is not a chunk's name; use one that the workflow %s returned", chunk, WorkflowAppUpload)
		}
	}
	if err := ValidateAppRefs(s.Objects); err != nil {
		return err
	}
	if err := validateAppNamespace(s.Namespace); err != nil {
		return err
	}
	return ValidateTarget(app)
}

// ValidateAppRefs checks the objects of one request or chunk.
func ValidateAppRefs(refs []AppRef) error {
	if len(refs) > MaxAppChunkObjects {
		return BadInput("the request has %d objects, and the limit is %d; upload them in chunks with the workflow %s",
			len(refs), MaxAppChunkObjects, WorkflowAppUpload)
	}
	for _, ref := range refs {
		if err := ref.Validate(); err != nil {
			return err
		}
	}
	return nil
}

// AppRecordRequest adds objects to an app's inventory. With an empty source it adds those with the app's label. Its
// report is an AppReport.
type AppRecordRequest struct {
	// Target is the app's name.
	Target string `json:"target"`
	AppSource
}

func (AppRecordRequest) Workflow() string { return WorkflowAppRecord }

func (r AppRecordRequest) TargetName() string { return r.Target }

func (r AppRecordRequest) Validate() error { return r.validate(r.Target) }

// AppPreviewRequest plans an app's deletion and changes nothing. The operation's ID is also the plan's ID. Its
// report is an AppReport.
type AppPreviewRequest struct {
	// Target is the app's name.
	Target string `json:"target"`
	AppSource
	// Plan is the ID of an earlier preview. If it is set, this one shows what a deletion by that plan would do now.
	Plan string `json:"plan,omitempty"`
	// UndoWindow is that of the deletion to be planned.
	UndoWindow *Duration `json:"undoWindow,omitempty"`
}

func (AppPreviewRequest) Workflow() string { return WorkflowAppPreview }

func (r AppPreviewRequest) TargetName() string { return r.Target }

func (r AppPreviewRequest) Validate() error {
	return AppDeleteRequest{Target: r.Target, AppSource: r.AppSource, Plan: r.Plan}.Validate()
}

// AppDeleteRequest deletes an app. It follows the preview that Plan names, or makes a new plan if Plan is empty. Its
// report is an AppReport.
type AppDeleteRequest struct {
	// Target is the app's name.
	Target string `json:"target"`
	AppSource
	// Plan is the ID of the preview to follow. No object that it did not list is deleted.
	Plan string `json:"plan,omitempty"`
	// Cascade allows deleting those of the plan's objects that belong to other apps or to no app.
	Cascade bool `json:"cascade,omitempty"`
	// NoHooks allows deleting the objects of a Helm release without running its pre-delete and post-delete hooks.
	NoHooks bool `json:"noHooks,omitempty"`
	// Timeout is how long the objects of one wave may take to disappear. The default is 5m, and the limit is 24h.
	Timeout Duration `json:"timeout,omitempty"`
	// UndoWindow is how long the deletion can be undone: its objects are saved, and its volumes keep their data. Zero saves
	// nothing and destroys the data at once. The default is apps.undoWindow, or the window of Plan if that is longer.
	UndoWindow *Duration `json:"undoWindow,omitempty"`
}

// Preview returns the request that shows what this one would do.
func (r AppDeleteRequest) Preview() AppPreviewRequest {
	return AppPreviewRequest{Target: r.Target, AppSource: r.AppSource, Plan: r.Plan, UndoWindow: r.UndoWindow}
}

func (AppDeleteRequest) Workflow() string { return WorkflowAppDelete }

func (r AppDeleteRequest) TargetName() string { return r.Target }

func (r AppDeleteRequest) Validate() error {
	if r.Timeout > MaxAppTimeout {
		return BadInput("the timeout is %s, and the limit is %s", r.Timeout, MaxAppTimeout)
	}
	if r.Plan != "" {
		if err := ValidateID(r.Plan); err != nil {
			return err
		}
	}
	return r.validate(r.Target)
}

// AppReconcileRequest removes objects that no longer exist from an app's inventory. If its source lists objects, only
// those are checked. Its report is an AppReport.
type AppReconcileRequest struct {
	// Target is the app's name.
	Target string `json:"target"`
	AppSource
}

func (AppReconcileRequest) Workflow() string { return WorkflowAppReconcile }

func (r AppReconcileRequest) TargetName() string { return r.Target }

func (r AppReconcileRequest) Validate() error {
	if r.Selector != "" {
		return BadInput("reconcile takes no selector, because an inventory stores no labels; leave the selector out")
	}
	if r.HelmRelease != "" {
		return BadInput("reconcile checks an inventory, and takes no Helm release; leave the release out")
	}
	return r.validate(r.Target)
}
