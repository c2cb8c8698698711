package app

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/policy"
)

// howToPermit ends the messages about a permission that the worker lacks.
const howToPermit = "in the chart's values, list the namespace under apps.namespaces, " +
	"and set appsClusterWide: true for cluster-scoped objects (the rules are in deploy/chart/rbac/apps.yaml and apps-cluster.yaml)"

// AppPlan plans the deletion from the live cluster, stores the plan, and returns its number of waves. Unless this is a
// preview, it also stores the grant (the permission to start deleting) if the request consents to the whole plan.
func (a *Activities) AppPlan(ctx context.Context, id string) (waves int, err error) {
	// If a plan was already granted, a retry or a reset workflow must continue with that plan.
	_, err = grants(a.Env.Ledger).Get(ctx, id)
	if err == nil {
		return a.grantedWaves(ctx, id)
	}
	if !errors.Is(err, ledger.ErrNotFound) {
		return 0, err
	}
	r, err := a.active(ctx, id)
	if err != nil {
		return 0, err
	}
	progress(ctx, "planning", 0, 0, "")
	r.report.Warnings = nil // Drop the warnings of an earlier attempt.
	plan, w, refusal, err := r.plan(ctx)
	if apierrors.IsForbidden(err) {
		return 0, api.Refused("nothing was changed: the worker lacks a permission: %v; %s", err, howToPermit)
	}
	if err != nil {
		return 0, err
	}
	plan.Report.DryRun, plan.Report.Source, plan.Report.Plan = r.report.DryRun, r.report.Source, cmp.Or(r.request.Plan, id)
	plan.Report.Warnings = append(plan.Report.Warnings, r.report.Warnings...)
	r.report = plan.Report
	refusal = cmp.Or(refusal, r.op.Plan.Rules.Limits.Check(policy.Amount{Objects: int64(r.report.Counts[api.AppPlanned])}))
	if !r.report.DryRun {
		refusal = cmp.Or(refusal, r.report.CheckConsent(r.request))
	}
	err = r.write(ctx, func(l *ledger.Ledger) error {
		if _, err := grants(l).Get(ctx, id); !errors.Is(err, ledger.ErrNotFound) {
			return cmp.Or(err, errors.New("another attempt of this activity has already stored the plan"))
		}
		if err := r.replaceEntries(ctx, l, plan.Entries); err != nil || refusal != nil || r.report.DryRun {
			return err
		}
		return r.saveGrant(ctx, l, grant{Wide: w.Wide})
	})
	return len(r.report.Waves), cmp.Or(err, refusal)
}

func (a *Activities) grantedWaves(ctx context.Context, id string) (int, error) {
	op, err := activities.Load(ctx, a.Env.Ledger, id)
	if err != nil {
		return 0, err
	}
	report, err := activities.ReportOf[api.AppReport](op)
	return len(report.Waves), err
}

// plan builds the plan. It returns a refusal separately from other errors, so that a refused plan can still be shown.
func (r *run) plan(ctx context.Context) (plan app.Plan, w *app.World, refusal, err error) {
	approved, err := r.approved(ctx)
	if err == nil {
		err = r.connect(ctx)
	}
	if err != nil {
		return plan, nil, nil, err
	}
	in, err := r.input(ctx, approved)
	if err != nil {
		return plan, nil, nil, err
	}
	if plan, w, err = r.survey(ctx, in); err != nil {
		return plan, nil, nil, err
	}
	if err := r.noteHooks(ctx, &plan, in.Marks); err != nil {
		return plan, nil, nil, err
	}
	if err := r.planKeeping(ctx, &plan, w); err != nil {
		return plan, nil, nil, err
	}
	denied, err := r.cluster.Denied(ctx, plan.Entries)
	if plan.NeedsWide {
		denied = append(denied,
			"the worker may not list every kind cluster-wide, so it cannot see what would be deleted along with a cluster-scoped object")
	}
	var news []string
	if r.request.Plan != "" {
		news = app.Beyond(w, approved, plan.Entries)
	}
	switch {
	case len(news) > 0:
		refusal = api.Refused("nothing was changed: plan %s no longer covers everything that would be deleted: %s; "+
			"run drydock app preview for a new plan", r.request.Plan, app.Some(news))
	case len(plan.Obstacles) > 0:
		refusal = api.Refused("nothing was changed: %s", app.Some(plan.Obstacles))
	case len(denied) > 0:
		refusal = api.Refused("nothing was changed: %s; %s", app.Some(denied), howToPermit)
	}
	return plan, w, refusal, err
}

// approved returns the entries of the preview that the request names, if it names one.
func (r *run) approved(ctx context.Context) ([]app.Entry, error) {
	id := r.request.Plan
	if id == "" {
		return nil, nil
	}
	preview, err := r.env.Ledger.Get(ctx, id)
	switch {
	case errors.Is(err, ledger.ErrNotFound), err == nil && preview.Workflow != api.WorkflowAppPreview:
		return nil, api.BadInput(`there is no plan %q; "drydock app preview" makes one`, id)
	case err != nil:
		return nil, err
	case preview.Target != r.op.Target:
		return nil, api.BadInput("plan %s is for app %s, and not for %s", id, preview.Target, r.op.Target)
	case preview.Outcome != api.OutcomeSucceeded:
		return nil, api.Refused("nothing was changed: preview %s has not succeeded (%s)", id, preview.Result().Status)
	}
	stored := &activities.Operation{Operation: preview}
	was, requestErr := r.sourceOf(ctx, stored)
	report, reportErr := activities.ReportOf[api.AppReport](stored)
	if err := errors.Join(requestErr, reportErr); err != nil {
		return nil, err
	}
	now := r.request.AppSource
	if (now.Listed() || now.Selector != "" || now.HelmRelease != "") && !reflect.DeepEqual(now, was) {
		return nil, api.BadInput("plan %s was made from a different set of objects; with --plan, leave out -f, --selector and --helm-release", id)
	}
	if now.Namespace != "" && now.Namespace != was.Namespace {
		return nil, api.BadInput("plan %s was not made with -n %s, and -n cannot narrow a plan; leave -n out, or make a new plan",
			id, now.Namespace)
	}
	r.report.Source, r.request.Namespace, r.request.HelmRelease = report.Source, was.Namespace, was.HelmRelease
	if report.Undo != nil && r.config.UndoWindow != nil {
		// Whoever approved the plan relies on its window, even if the configuration has a shorter one.
		r.config.UndoWindow = new(max(*r.config.UndoWindow, report.Undo.Window))
	}
	return loadEntries(ctx, r.env.Ledger, id)
}

// sourceOf returns the source from which a preview was made. A preview that repeats another has that one's source.
func (r *run) sourceOf(ctx context.Context, preview *activities.Operation) (api.AppSource, error) {
	request, err := activities.RequestOf[api.AppPreviewRequest](preview)
	if err != nil || request.Plan == "" {
		return request.AppSource, err
	}
	if preview, err = activities.Load(ctx, r.env.Ledger, request.Plan); err != nil {
		return api.AppSource{}, err
	}
	return r.sourceOf(ctx, preview)
}

func (r *run) input(ctx context.Context, approved []app.Entry) (app.Input, error) {
	rows, err := r.allRows(ctx, r.env.Ledger)
	in := app.Input{App: r.op.Target, Namespace: r.request.Namespace, Namespaces: r.config.Namespaces, Recorded: recordedBy(rows)}
	in.Release = app.HelmRelease(r.request.AppSource)
	own := rows[r.op.Target]
	switch {
	case err != nil:
	case r.request.HelmRelease != "":
		in.Wanted = app.Again(r.cluster.Catalog, approved)
		err = r.releaseInput(ctx, &in)
	case r.request.Plan != "":
		in.Wanted = app.Again(r.cluster.Catalog, approved)
	case len(own) > 0 && !r.request.Listed() && r.request.Selector == "":
		r.report.Source, in.Wanted = api.AppByInventory, r.recorded(own)
	default:
		var refs []api.AppRef
		refs, err = r.chosen(ctx)
		for _, ref := range refs {
			in.Wanted = append(in.Wanted, app.Wanted{Ref: ref})
		}
	}
	in.Selected = r.report.Source.Selected()
	if err != nil || r.request.Plan != "" {
		return in, err
	}
	if err := r.checkScope(in.Wanted); err != nil {
		return in, err
	}
	in.Leftovers, err = leftovers(r.env.Ledger, r.op.Target).Values(ctx)
	return in, err
}

// survey reads the cluster and plans from what it finds. It reads every namespace only if the plan turns out to have
// cluster-scoped objects. That second pass stays in this activity, because the objects are too many for a history.
func (r *run) survey(ctx context.Context, in app.Input) (plan app.Plan, w *app.World, err error) {
	refs, wide := make([]api.AppRef, len(in.Wanted)), false
	for i, want := range in.Wanted {
		kind, served := r.cluster.Kinds[app.KeyOf(want.Ref).GroupKind]
		named := want.Earlier == nil || want.Earlier.Named
		if named && kind.Namespaced && !slices.Contains(in.Namespaces, want.Ref.Namespace) {
			return plan, nil, r.offLimits(want.Ref.Namespace)
		}
		refs[i], wide = want.Ref, wide || (served && !kind.Namespaced)
	}
	for _, e := range in.Leftovers {
		if e.Namespace == "" || slices.Contains(in.Namespaces, e.Namespace) {
			refs = append(refs, e.AppRef)
		}
	}
	if slices.Contains(in.Namespaces, in.Namespace) {
		// Read this namespace even if none of the app's objects is in it, because Helm stores the release's records
		// there.
		refs = append(refs, api.AppRef{APIVersion: "v1", Kind: app.Secret.Kind, Namespace: in.Namespace})
	}
	seesAll, err := r.cluster.SeesAll(ctx)
	if err != nil {
		return plan, nil, err
	}
	for wide = wide && seesAll; ; wide = true {
		if w, err = r.cluster.Survey(ctx, refs, wide); err != nil {
			return plan, nil, err
		}
		plan = app.Make(w, in)
		if !plan.NeedsWide || !seesAll {
			return plan, w, nil
		}
	}
}
