package app

import (
	"slices"
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// callers returns the webhook configurations, APIServices and CRDs that make the API server call a Service.
func (w *World) callers() []*Object {
	return slices.DeleteFunc(w.OfKind(ValidatingWebhooks, MutatingWebhooks, APIService, CRD), func(o *Object) bool {
		return len(o.Calls) == 0
	})
}

// backend returns the Services that an object makes the API server call, and the workloads behind them.
func (w *World) backend(caller *Object) (parts []*Object) {
	for _, key := range caller.Calls {
		if service := w.byKey[key]; service != nil {
			parts = append(parts, service)
			parts = append(parts, slices.DeleteFunc(w.OfKind(Workloads...), func(o *Object) bool { return !selects(service, o) })...)
		}
	}
	return parts
}

func selects(service, workload *Object) bool {
	for label, value := range service.Selector {
		got, ok := workload.PodLabels[label]
		if !ok || got != value {
			return false
		}
	}
	return len(service.Selector) > 0 && service.Namespace == workload.Namespace
}

// bindings returns the RoleBindings and ClusterRoleBindings that apply to a workload's service account.
func (w *World) bindings(workload *Object) []*Object {
	names := []string{
		"system:serviceaccount:" + workload.Namespace + ":" + workload.Account, "system:serviceaccounts:" + workload.Namespace,
	}
	return slices.DeleteFunc(w.OfKind(RoleBinding, ClusterRoleBinding), func(binding *Object) bool {
		return workload.Account == "" ||
			!slices.ContainsFunc(names, func(name string) bool { return slices.Contains(binding.Subjects, name) })
	})
}

// needs returns the objects that a workload cannot run without, such as its Secrets, RBAC, Services and PVCs.
func (w *World) needs(workload *Object) (needed []*Object) {
	keys := slices.Clone(workload.Uses)
	for _, binding := range w.bindings(workload) {
		keys = append(keys, binding.Key, binding.Role)
	}
	for _, service := range w.byKind[Service] {
		if selects(service, workload) {
			keys = append(keys, service.Key)
		}
	}
	for _, claim := range w.byKind[Claim] {
		if workload.mounts(claim.Key) {
			keys = append(keys, claim.Key)
		}
	}
	for _, key := range keys {
		if o := w.byKey[key]; o != nil {
			needed = append(needed, o)
		}
	}
	return needed
}

func (o *Object) mounts(claim Key) bool {
	return claim.GroupKind == Claim && claim.Namespace == o.Namespace && (slices.Contains(o.Uses, claim) ||
		slices.ContainsFunc(o.ClaimPrefixes, func(prefix string) bool { return MadeFrom(prefix, claim.Name) }))
}

// MadeFrom reports whether a PVC's name is a volumeClaimTemplate's prefix followed by the ordinal of a replica.
func MadeFrom(prefix, name string) bool {
	ordinal, prefixed := strings.CutPrefix(name, prefix)
	n, err := strconv.ParseUint(ordinal, 10, 31)
	return prefixed && err == nil && ordinal == strconv.FormatUint(n, 10)
}

func (o *Object) mountsAny() bool {
	return len(o.ClaimPrefixes) > 0 || slices.ContainsFunc(o.Uses, func(key Key) bool { return key.GroupKind == Claim })
}

// mayChange reports whether a workload's permissions let it change or delete a kind's objects.
func (w *World) mayChange(workload *Object, kind schema.GroupKind) bool {
	has := func(list []string, values ...string) bool {
		return slices.ContainsFunc(list, func(entry string) bool {
			return entry == "*" || slices.Contains(values, strings.TrimSuffix(entry, "/finalizers"))
		})
	}
	verbs := []string{"update", "patch"}
	if kind == PersistentVolume {
		verbs = append(verbs, "delete")
	}
	return slices.ContainsFunc(w.bindings(workload), func(binding *Object) bool {
		role := w.byKey[binding.Role]
		return role != nil && slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
			return has(rule.APIGroups, kind.Group) && has(rule.Resources, w.Kinds[kind].Resource.Resource) && has(rule.Verbs, verbs...)
		})
	})
}
