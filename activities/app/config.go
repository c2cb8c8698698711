// Package app is the kind of target that is an application: a set of Kubernetes objects, which the
// worker deletes through the API and with no Job.
package app

import (
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

const defaultLabel = "app_id"

// Config is the section "apps" of the worker's configuration.
type Config struct {
	// Namespaces are those in which the worker may delete. With none it deletes nothing at all.
	Namespaces []string `json:"namespaces"`
	// Label is the one whose value is an object's app.
	Label string `json:"label,omitempty"`
}

// Validate returns BadInput if the section is wrong in itself.
func (c Config) Validate() error {
	for _, name := range c.Namespaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return api.BadInput("namespaces: %q is not a namespace's name", name)
		}
	}
	if c.Label != "" && len(validation.IsQualifiedName(c.Label)) > 0 {
		return api.BadInput("label: %q is not a label's key", c.Label)
	}
	return nil
}

// deletable are the configured namespaces, less the system's and the worker's own.
func (c Config) deletable(own ...string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(c.Namespaces))), func(name string) bool {
		return slices.Contains(own, name) || name == "openshift" || strings.HasPrefix(name, "kube-") || strings.HasPrefix(name, "openshift-")
	})
}

// podNamespace is the worker's own where no chart has said so, or "" if it does not run in the cluster.
func podNamespace(cluster *kube.Cluster) string {
	if cluster.Context != "in-cluster" {
		return ""
	}
	name, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace") // it comes with the token
	return strings.TrimSpace(string(name))
}
