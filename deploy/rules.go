// Package deploy embeds the RBAC rules of the Helm chart, so that "drydock doctor" and the tests use exactly the
// permissions that the chart grants. It is not meant for other programs.
package deploy

import (
	"embed"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"
)

//go:embed chart/rbac/*.yaml
var files embed.FS

// Rules are the permissions that a worker needs in a target's namespace, and those that it needs cluster-wide.
type Rules struct {
	Namespaced []rbacv1.PolicyRule `json:"namespaced"`
	Cluster    []rbacv1.PolicyRule `json:"cluster"`
}

// RulesFor returns the rules for the given kinds of target, together with the rules that all kinds share.
func RulesFor(kinds ...string) (all Rules, err error) {
	for _, kind := range append([]string{"common"}, kinds...) {
		text, err := files.ReadFile("chart/rbac/" + kind + ".yaml")
		if err != nil {
			return all, fmt.Errorf("reading the rules of kind %s: %w", kind, err)
		}
		var rules Rules
		if err := yaml.UnmarshalStrict(text, &rules); err != nil {
			return all, fmt.Errorf("reading the rules of kind %s: %w", kind, err)
		}
		all.Namespaced, all.Cluster = append(all.Namespaced, rules.Namespaced...), append(all.Cluster, rules.Cluster...)
	}
	return all, nil
}
