package app

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/app/manifest"
)

// noteHooks adds to the plan's report the delete hooks of every Helm release that loses objects. Such a hook may take the
// last backup, and it is skipped just the same if the objects were found by a label, a manifest or an inventory.
func (r *run) noteHooks(ctx context.Context, plan *app.Plan, requested app.Deployer) error {
	hooks := r.hooks
	for _, release := range app.HelmReleases(plan.Entries) {
		if release == requested {
			continue
		}
		more, err := r.hooksOf(ctx, release)
		if err != nil {
			return err
		}
		hooks = append(hooks, more...)
	}
	slices.Sort(hooks)
	hooks = slices.Compact(hooks)
	plan.Report.SkippedHooks = hooks[:min(len(hooks), api.MaxAppListed)]
	for _, hook := range plan.Report.SkippedHooks {
		r.warn(hook, `Drydock does not run it as "helm uninstall" would, so the deletion needs --no-hooks`)
	}
	return nil
}

// hooksOf finds the latest record of the release that objects' marks name, and returns its delete hooks. The marks do
// not say where the record is, so it looks in the release's own namespace and then in the worker's others.
func (r *run) hooksOf(ctx context.Context, release app.Deployer) ([]string, error) {
	for _, namespace := range slices.Concat([]string{release.Namespace}, r.config.Namespaces) {
		stored := release
		stored.Namespace = namespace
		records, err := r.cluster.HelmRecords(ctx, stored)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		if len(records) == 0 {
			continue
		}
		revision, err := r.cluster.HelmRevision(ctx, records[0])
		switch {
		case api.CauseOf(err) == api.CauseRefused:
			return []string{fmt.Sprintf("any delete hook of %s, whose record cannot be read", release)}, nil
		case err != nil:
			return nil, err
		case revision.Namespace == release.Namespace && revision.Status != "uninstalled":
			return hookNames(release, revision.DeleteHooks), nil
		}
	}
	return nil, nil
}

func hookNames(release app.Deployer, hooks []manifest.Hook) (names []string) {
	for _, hook := range hooks {
		names = append(names, fmt.Sprintf("the %s hook %s %s of %s", strings.Join(hook.Events, " and "), hook.Kind, hook.Name, release))
	}
	return names
}
