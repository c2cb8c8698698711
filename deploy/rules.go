// Package deploy embeds the Helm chart, with its RBAC rules and other manifests, so that the CLI, the worker and the tests
// use exactly what the chart installs. It is not meant for other programs.
package deploy

import (
	_ "embed" // The manifests below are embedded as strings.
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"
)

// Rules are the permissions that a worker needs in a target's namespace, and those that it needs cluster-wide.
type Rules struct {
	Namespaced []rbacv1.PolicyRule `json:"namespaced"`
	Cluster    []rbacv1.PolicyRule `json:"cluster"`
}

// RulesFor returns the rules for the given kinds of target, together with the rules that all kinds share.
func RulesFor(kinds ...string) (all Rules, err error) {
	for _, kind := range append([]string{"common"}, kinds...) {
		rules, err := read(kind)
		if err != nil {
			return all, err
		}
		all.Namespaced, all.Cluster = append(all.Namespaced, rules.Namespaced...), append(all.Cluster, rules.Cluster...)
	}
	return all, nil
}

// StopRules returns the further rules that a worker needs to stop a registry's Deployment or StatefulSet.
func StopRules(kind, name string) (Rules, error) {
	rules, err := read("registry-stop")
	if err == nil {
		own := &rules.Namespaced[0]
		own.Resources, own.ResourceNames = []string{strings.ToLower(kind) + "s"}, []string{name}
	}
	return rules, err
}

// ApprovalRules returns the further rules that a worker needs for approvals and overrides.
func ApprovalRules() (Rules, error) { return read("approval") }

//go:embed chart/approvals.yaml
var approvals string

// Right is a kind of decision that Kubernetes verifies. Each has its own copy of the manifests in chart/approvals.yaml, whose
// placeholders the chart's rbac.yaml fills in the same way.
type Right struct {
	// Verb is what a person must be allowed on the target, and Role allows it.
	Verb, Role string
	// Plural names the decisions, and Label marks a ConfigMap as one.
	Plural, Label string
}

// These are the rights.
var (
	Approve  = Right{Verb: "approve", Role: "drydock-approver", Plural: "approvals", Label: "drydock.io/decision-on"}
	Override = Right{Verb: "override", Role: "drydock-overrider", Plural: "overrides", Label: "drydock.io/override-of"}
)

// Policy returns the name of the admission policy, and of its binding, for a namespace.
func (r Right) Policy(namespace string) string { return "drydock-" + r.Plural + "." + namespace }

// Manifests returns the admission policy, its binding, and the Role. The namespace must be a valid name.
func (r Right) Manifests(namespace string) string {
	return strings.NewReplacer("$NAMESPACE", namespace, "$VERB", r.Verb, "$ROLE", r.Role, "$PLURAL", r.Plural, "$LABEL", r.Label).
		Replace(approvals)
}

// Approvals returns the manifests that a namespace needs for approvals and overrides.
func Approvals(namespace string) string {
	return Approve.Manifests(namespace) + "---\n" + Override.Manifests(namespace)
}

//go:embed reader.yaml
var reader string

// Reader returns the manifests of a service account that can see which images a cluster uses. The namespace must be a valid
// name.
func Reader(namespace string) string { return strings.ReplaceAll(reader, "$NAMESPACE", namespace) }

func read(kind string) (rules Rules, err error) {
	text, err := files.ReadFile("chart/rbac/" + kind + ".yaml")
	if err == nil {
		err = yaml.UnmarshalStrict(text, &rules)
	}
	if err != nil {
		return rules, fmt.Errorf("reading the rules of kind %s: %w", kind, err)
	}
	return rules, nil
}
