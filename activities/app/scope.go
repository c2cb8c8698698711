package app

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
)

// checkScope refuses a source that may reach another copy of the app than the one that the user means.
func (r *run) checkScope(wanted []app.Wanted) error {
	var homes []string
	for _, want := range wanted {
		home := app.KeyOf(want.Ref).Home()
		if home != "" && !slices.Contains(homes, home) {
			homes = append(homes, home)
		}
	}
	slices.Sort(homes)
	only := r.request.Namespace
	switch {
	case r.request.HelmRelease != "":
	case r.request.Listed():
		if only != "" && len(homes) > 0 && !slices.Contains(homes, only) {
			return api.Refused("nothing was changed: -n says namespace %s, but the manifests put all of their objects in %s; "+
				"leave -n out to delete those", only, strings.Join(homes, ", "))
		}
	case len(homes) > 1 && !r.request.AllNamespaces:
		return api.Refused("nothing was changed: the %s finds objects of app %s in %d namespaces (%s), which may be separate copies; "+
			"add -n NAMESPACE to choose one, or --all-namespaces", r.report.Source, r.op.Target, len(homes), app.Some(homes))
	}
	return nil
}

// withoutShared drops the cluster-scoped objects from a selector's matches in one namespace, if the selector also matches
// in another of the worker's namespaces. The copy of the app that is there may need them.
func (r *run) withoutShared(ctx context.Context, selector string, refs []api.AppRef) ([]api.AppRef, error) {
	own := slices.DeleteFunc(slices.Clone(refs), func(ref api.AppRef) bool { return app.KeyOf(ref).Home() == "" })
	if len(own) == len(refs) {
		return refs, nil
	}
	everywhere, err := r.cluster.Select(ctx, selector, []string{""}, true)
	if err != nil {
		return nil, err
	}
	for _, ref := range everywhere {
		home := app.KeyOf(ref).Home()
		if r.elsewhere(ref) && slices.Contains(r.config.Namespaces, home) {
			r.warn(r.op.Target, fmt.Sprintf("the app also has objects in namespace %s, so its cluster-scoped objects are left out (%d)",
				home, len(refs)-len(own)))
			return own, nil
		}
	}
	return refs, nil
}
