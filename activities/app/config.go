// Package app holds the activities for applications. An application is a set of Kubernetes objects, which the worker
// deletes through the API server without running a Job. The package is part of Drydock's implementation and is not
// meant for other programs.
package app

import (
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/kube"
)

const defaultLabel = "app_id"

// Config is the section "apps" of the worker's configuration.
type Config struct {
	// Namespaces lists the namespaces in which the worker may delete. If it is empty, the worker deletes nothing. Its own
	// namespace, kube-*, openshift and openshift-* are ignored.
	Namespaces []string `json:"namespaces"`
	// Label is the key of the label that says which app an object belongs to. The default is app_id.
	Label string `json:"label,omitempty"`
	// UndoWindow is how long a deletion can be undone, unless its request says otherwise. The default is 7d. With 0s, nothing
	// is saved, and the volumes' data is destroyed at once.
	UndoWindow *api.Duration `json:"undoWindow,omitempty"`
	// UndoNamespace is the namespace in whose Secrets a deletion saves the objects, which include the app's own Secrets. The
	// default is the worker's. A worker outside the cluster uses the app's namespace, if there is only one and it stays.
	UndoNamespace string `json:"undoNamespace,omitempty"`
	// Rules apply to the deletion of every application.
	policy.Rules
}

// Validate returns BadInput if a namespace or the label is malformed. It does not look at the cluster.
func (c Config) Validate() error {
	for _, name := range c.Namespaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return api.BadInput("namespaces: %q is not a valid namespace name", name)
		}
	}
	if c.UndoNamespace != "" && len(validation.IsDNS1123Label(c.UndoNamespace)) > 0 {
		return api.BadInput("undoNamespace: %q is not a valid namespace name", c.UndoNamespace)
	}
	if c.Label != "" && len(validation.IsQualifiedName(c.Label)) > 0 {
		return api.BadInput("label: %q is not a valid label key", c.Label)
	}
	return nil
}

// deletable returns the configured namespaces, except for system namespaces and the worker's own.
func (c Config) deletable(own ...string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(c.Namespaces))), func(name string) bool {
		return slices.Contains(own, name) || name == "openshift" || strings.HasPrefix(name, "kube-") || strings.HasPrefix(name, "openshift-")
	})
}

// podNamespace returns the namespace of the worker's pod, or "" outside a cluster. It protects that namespace even if
// the worker was installed without the chart, which would have named it.
func podNamespace(cluster *kube.Cluster) string {
	if cluster.Context != "in-cluster" {
		return ""
	}
	name, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace") // The file is mounted together with the token.
	return strings.TrimSpace(string(name))
}
