// Package deploy gives the doctor and the tests the permissions that the Helm chart grants.
package deploy

import (
	"embed"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"
)

//go:embed chart/rbac/*.yaml
var files embed.FS

// Rules are what a worker needs in a target's namespace, and cluster-wide.
type Rules struct {
	Namespaced []rbacv1.PolicyRule `json:"namespaced"`
	Cluster    []rbacv1.PolicyRule `json:"cluster"`
}

// RulesFor returns the rules of these kinds of target, with those that all kinds share.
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
