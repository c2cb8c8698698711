package app

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/policy"
)

// KindName is the key of the kind's section in the configuration.
const KindName = policy.Apps

// Kind holds a worker's settings for applications.
type Kind struct {
	activities.Env
	Config Config
}

// snapshot is what every operation on an app stores when it starts: a copy of the configuration, and an empty report.
type snapshot = activities.Plan[Config, api.AppReport]

func (k *Kind) planRecord(_ context.Context, r api.AppRecordRequest) (snapshot, error) {
	return k.snapshot(r.Target, r.Selector)
}

func (k *Kind) planReconcile(_ context.Context, r api.AppReconcileRequest) (snapshot, error) {
	return k.snapshot(r.Target, r.Selector)
}

func (k *Kind) planDelete(_ context.Context, r api.AppDeleteRequest) (snapshot, error) {
	s, err := k.snapshot(r.Target, r.Selector)
	if err == nil && len(s.Spec.Namespaces) == 0 {
		err = api.Refused("this worker may delete nothing; " +
			"list namespaces under apps.namespaces in its configuration (system namespaces and the worker's own are ignored)")
	}
	r.Timeout = cmp.Or(r.Timeout, api.DefaultAppTimeout)
	s.Applied = r
	return s, err
}

// planPreview takes no lock, so a preview can run while another operation holds the app.
func (k *Kind) planPreview(ctx context.Context, r api.AppPreviewRequest) (snapshot, error) {
	s, err := k.planDelete(ctx, api.AppDeleteRequest{Target: r.Target, AppSource: r.AppSource})
	s.Locks, s.ReadOnly, s.Report.DryRun, s.Applied = nil, true, true, r
	return s, err
}

func (k *Kind) snapshot(appName, selector string) (snapshot, error) {
	parsed, err := labels.Parse(selector)
	if err != nil {
		return snapshot{}, api.BadInput("the selector is malformed: %v", err)
	}
	if selector != "" && parsed.Empty() {
		return snapshot{}, api.BadInput("the selector is blank, and would match every object; give one such as app=shop, or leave it out")
	}
	if selector != "" && parsed.Matches(labels.Set{}) {
		return snapshot{}, api.BadInput("the selector %q only excludes, so it matches every object that has no labels; "+
			"add a label that the app's objects have, such as app=shop", selector)
	}
	return snapshot{
		Snapshot: activities.Snapshot{Locks: []string{"app " + appName}},
		Spec:     k.resolved(),
		Report:   app.NewReport(),
	}, nil
}

// resolved returns the configuration with its defaults filled in, and without the rules, which every snapshot has anyway.
func (k *Kind) resolved() Config {
	pod := podNamespace(k.Cluster)
	return Config{
		Namespaces: k.Config.deletable(k.Env.Namespace, pod), Label: cmp.Or(k.Config.Label, defaultLabel),
		UndoWindow:    cmp.Or(k.Config.UndoWindow, new(api.DefaultUndoWindow)),
		UndoNamespace: cmp.Or(k.Config.UndoNamespace, k.Env.Namespace, pod),
	}
}

// Namespace returns "", because an operation on an app creates no Job and no anchor.
func (*Kind) Namespace(string) string { return "" }
