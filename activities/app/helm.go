package app

import (
	"context"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/app/manifest"
)

// release is what the records of a Helm release say about it.
type release struct {
	// records are the Secrets or ConfigMaps of its revisions, newest first.
	records []*app.Object
	// marks is the deployer that its objects name. Its namespace need not be that of the records.
	marks app.Deployer
	// current merges the latest revision with those before it, back to the last one that succeeded, because a failed or
	// unfinished upgrade may have created its new objects without removing the old ones. older merges the rest.
	current, older manifest.Revision
}

// readRelease reads every record of the request's Helm release. The result has no records if there is no such release.
func (r *run) readRelease(ctx context.Context) (rel release, err error) {
	rel.marks = app.HelmRelease(r.request.AppSource)
	if !slices.Contains(r.config.Namespaces, rel.marks.Namespace) {
		return rel, r.offLimits(rel.marks.Namespace)
	}
	if rel.records, err = r.cluster.HelmRecords(ctx, rel.marks); err != nil {
		return rel, err
	}
	settled := false
	for i, record := range rel.records {
		revision, err := r.cluster.HelmRevision(ctx, record)
		switch {
		case settled && api.CauseOf(err) == api.CauseRefused:
			r.warn(record.String(), "this older record cannot be read, so any object that only it names stays")
		case err != nil:
			return rel, err
		case settled:
			rel.older.Add(revision)
		default:
			r.addCurrent(&rel, revision, i)
			settled = slices.Contains([]string{"deployed", "superseded", "uninstalling", "uninstalled"}, revision.Status)
		}
	}
	return rel, nil
}

// addCurrent adds the revision of the release's i-th record to those that say what the release consists of now.
func (r *run) addCurrent(rel *release, revision manifest.Revision, i int) {
	record := rel.records[i].String()
	if i == 0 {
		rel.marks.Namespace = revision.Namespace
		if strings.HasPrefix(revision.Status, "pending") {
			r.warn(record, "the release's status is "+revision.Status+"; if Helm is still running, it may create more objects")
		}
	}
	if revision.Status == "uninstalled" {
		// Helm has removed these objects, so one that has such a name now is someone else's unless its marks say otherwise.
		rel.older.Add(manifest.Revision{Objects: revision.Objects})
		revision.Objects, revision.DeleteHooks = nil, nil
	}
	rel.current.Add(revision)
	for _, warning := range revision.Warnings {
		r.warn(record, warning)
	}
}

// releaseInput adds the request's Helm release to the planner's input.
func (r *run) releaseInput(ctx context.Context, in *app.Input) error {
	rel, err := r.readRelease(ctx)
	if err != nil {
		return err
	}
	r.hooks, in.Marks, in.Templated = hookNames(rel.marks, rel.current.DeleteHooks), rel.marks, map[app.Key]bool{}
	for _, ref := range rel.current.Objects {
		in.Templated[app.KeyOf(r.cluster.Resolve(ref, ""))] = true
	}
	if r.request.Plan != "" {
		return nil
	}
	in.Wanted, err = r.releaseObjects(ctx, rel)
	for _, o := range rel.records {
		ref := api.AppRef{APIVersion: "v1", Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
		in.Wanted = append(in.Wanted, app.Wanted{Ref: ref, UID: o.UID})
	}
	return err
}

// releaseObjects returns the objects of a release, without its records.
func (r *run) releaseObjects(ctx context.Context, rel release) (wanted []app.Wanted, err error) {
	r.report.Source = api.AppByHelmRelease
	if len(rel.records) == 0 {
		return nil, api.Refused(`nothing was changed: namespace %s has no record of a Helm release %s; "helm list --all-namespaces" `+
			`shows the releases, and -n names the namespace of the record, which for Flux is the HelmRelease's storageNamespace or its own`,
			rel.marks.Namespace, rel.marks.Name)
	}
	strays, err := r.strays(ctx, rel)
	if err != nil {
		return nil, err
	}
	claims, err := r.claimsOf(ctx, slices.Concat(rel.current.Claims, claimTemplates(strays, rel.older.Claims)))
	if err != nil {
		return nil, err
	}
	// An object that is both in the manifest and on offer belongs to the release, as it does for Helm.
	offers := map[app.Key]string{}
	offer := func(refs []api.AppRef, accepted bool, text string) {
		for _, ref := range refs {
			key := app.KeyOf(r.cluster.Resolve(ref, ""))
			offers[key] = text
			if accepted {
				delete(offers, key)
			}
		}
	}
	storage := slices.DeleteFunc(slices.Clone(strays), func(ref api.AppRef) bool {
		kind := app.KeyOf(ref).GroupKind
		return kind != app.Claim && kind != app.PersistentVolume
	})
	offer(storage, r.request.Claims, "only an older revision of the release names it; --claims would delete it too")
	offer(rel.current.CRDs, r.request.CRDs, "it is in the chart's crds/ directory; --crds would delete it too, with all its instances")
	offer(claims, r.request.Claims, "a StatefulSet of the release made it; --claims would delete it too")
	offer(rel.current.Objects, true, "")
	refs, err := r.resolved(slices.Concat(rel.current.Objects, rel.current.CRDs, claims, strays))
	for _, ref := range refs {
		wanted = append(wanted, app.Wanted{Ref: ref, Offer: offers[app.KeyOf(ref)]})
	}
	return wanted, err
}

// strays returns the objects that only older revisions name, and that still have the release's marks. Helm leaves such
// objects behind when an upgrade fails and the next one lacks them. Those whose API is down are included, as unknown.
func (r *run) strays(ctx context.Context, rel release) (strays []api.AppRef, err error) {
	current := map[app.Key]bool{}
	for _, ref := range rel.current.Objects {
		current[app.KeyOf(r.cluster.Resolve(ref, ""))] = true
	}
	refs, err := r.resolved(rel.older.Objects)
	if err != nil {
		return nil, err
	}
	refs = slices.DeleteFunc(refs, func(ref api.AppRef) bool { return current[app.KeyOf(ref)] })
	worlds, err := r.cluster.Look(ctx, refs)
	if err != nil {
		return nil, err
	}
	for i, ref := range refs {
		key := app.KeyOf(ref)
		o, blind := worlds[i].Get(key), worlds[i].Blind(key.GroupKind)
		marked := o != nil && slices.Contains(o.Deployers, rel.marks)
		home := key.Home()
		switch {
		case home != "" && !slices.Contains(r.config.Namespaces, home):
			if marked || blind != "" {
				r.warn(ref.String(), "an older revision names it, but the worker may not delete in its namespace; if it exists, it stays")
			}
		case marked, r.cluster.Blind(key.GroupKind) != "":
			strays = append(strays, ref)
		case blind != "":
			r.warn(ref.String(), "an older revision names it, but it cannot be read; if it exists, it stays: "+blind)
		}
	}
	return strays, nil
}

// claimTemplates returns those of the volumeClaimTemplates that belong to one of the objects.
func claimTemplates(objects, templates []api.AppRef) []api.AppRef {
	return slices.DeleteFunc(slices.Clone(templates), func(template api.AppRef) bool {
		return !slices.ContainsFunc(objects, func(set api.AppRef) bool {
			return set.GroupKind() == "StatefulSet.apps" && set.Namespace == template.Namespace &&
				strings.HasSuffix(template.Name, "-"+set.Name+"-")
		})
	})
}

func (r *run) claimsOf(ctx context.Context, templates []api.AppRef) (claims []api.AppRef, err error) {
	for _, template := range templates {
		if !slices.Contains(r.config.Namespaces, template.Namespace) {
			return nil, r.offLimits(template.Namespace)
		}
		made, err := r.cluster.ClaimsOf(ctx, template)
		if err != nil {
			return nil, err
		}
		claims = append(claims, made...)
	}
	return claims, nil
}
