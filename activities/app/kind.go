package app

import (
	"cmp"
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	rules "github.com/drydock-ops/drydock/internal/app"
)

// Kind implements activities.Kind and activities.Restorer.
type Kind struct {
	activities.Env
	Config Config
}

// Decode implements activities.Kind.
func (*Kind) Decode(workflow string, data []byte) (api.Request, error) {
	switch workflow {
	case api.WorkflowAppRecord:
		return api.Decode[api.AppRecordRequest](data)
	case api.WorkflowAppPreview:
		return api.Decode[api.AppPreviewRequest](data)
	case api.WorkflowAppDelete:
		return api.Decode[api.AppDeleteRequest](data)
	case api.WorkflowAppReconcile:
		return api.Decode[api.AppReconcileRequest](data)
	}
	return nil, api.BadInput("%s is not an operation on an app", workflow)
}

// Plan implements activities.Kind. A preview owns nothing, so it can be made at any time.
func (k *Kind) Plan(_ context.Context, request api.Request) (activities.Snapshot, error) {
	frozen := Config{Namespaces: k.Config.deletable(k.Env.Namespace, podNamespace(k.Cluster)), Label: cmp.Or(k.Config.Label, defaultLabel)}
	snapshot, report := activities.Snapshot{Locks: []string{"app " + request.TargetName()}}, rules.NewReport()
	encoded, err := json.Marshal(request)
	if err != nil {
		return snapshot, err
	}
	var source api.AppSource
	if err := json.Unmarshal(encoded, &source); err != nil {
		return snapshot, err
	}
	if selector, err := labels.Parse(source.Selector); err != nil {
		return snapshot, api.BadInput("the selector is malformed: %v", err)
	} else if source.Selector != "" && selector.Empty() {
		return snapshot, api.BadInput("the selector is blank, and would match everything")
	}
	switch request.(type) {
	case api.AppRecordRequest, api.AppReconcileRequest:
		return activities.With(snapshot, frozen, report)
	case api.AppPreviewRequest:
		snapshot.Locks, snapshot.ReadOnly, report.DryRun = nil, true, true
	}
	if len(frozen.Namespaces) == 0 {
		return snapshot, api.Refused("this worker may delete nothing; list namespaces under apps.namespaces in its configuration, other than the system's and its own")
	}
	return activities.With(snapshot, frozen, report)
}

// Diagnose implements activities.Kind. Apps are not configured, so a preview is their diagnosis.
func (*Kind) Diagnose(context.Context, string) error { return nil }

// Namespace implements activities.Kind. An operation on an app makes no objects.
func (*Kind) Namespace(string) string { return "" }
