package app

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/ledger"
	kubeapp "github.com/drydock-ops/drydock/kube/app"
)

// Activities holds the activities of the application workflows.
type Activities struct{ Env activities.Env }

// run is the state of one operation, loaded from the ledger for one activity.
type run struct {
	env    activities.Env
	op     *activities.Operation
	config Config
	// request holds the request of any of the four operations, because AppDeleteRequest has all of their fields.
	request api.AppDeleteRequest
	report  api.AppReport
	cluster *kubeapp.Client
	// hooks names the delete hooks of the request's Helm release.
	hooks []string
}

func newRun(env activities.Env, op *activities.Operation) (*run, error) {
	config, configErr := activities.SpecOf[Config](op)
	request, requestErr := activities.RequestOf[api.AppDeleteRequest](op)
	report, reportErr := activities.ReportOf[api.AppReport](op)
	return &run{env: env, op: op, config: config, request: request, report: report}, errors.Join(configErr, requestErr, reportErr)
}

// active loads an operation, and returns an error if it has been canceled or has ended.
func (a *Activities) active(ctx context.Context, id string) (*run, error) {
	op, err := loadActive(ctx, a.Env.Ledger, id)
	if err != nil {
		return nil, err
	}
	return newRun(a.Env, op)
}

func (r *run) connect(ctx context.Context) (err error) {
	r.cluster, err = kubeapp.Connect(ctx, r.env.Cluster, r.config.Label)
	return err
}

func loadActive(ctx context.Context, l *ledger.Ledger, id string) (*activities.Operation, error) {
	op, err := activities.Load(ctx, l, id)
	if err != nil {
		return nil, err
	}
	return op, op.CheckActive()
}

// whileActive runs do in one transaction. It fails if the operation has been canceled or has ended, because from then on
// only Restore may write.
func whileActive(ctx context.Context, l *ledger.Ledger, id string, do func(*ledger.Ledger) error) error {
	return l.Fenced(ctx, id, func(l *ledger.Ledger) error {
		if _, err := loadActive(ctx, l, id); err != nil {
			return err
		}
		return do(l)
	})
}

// write runs do and saves the report in one transaction, while the operation is active.
func (r *run) write(ctx context.Context, do func(*ledger.Ledger) error) error {
	return whileActive(ctx, r.env.Ledger, r.op.ID, func(l *ledger.Ledger) error {
		if err := do(l); err != nil {
			return err
		}
		return activities.SetReport(ctx, l, r.op.ID, r.report)
	})
}

func loadEntries(ctx context.Context, l *ledger.Ledger, id string) ([]app.Entry, error) {
	return ledger.Items[app.Entry](l, id).Values(ctx)
}

// saveEntries stores the entries for whose index changed returns true.
func (r *run) saveEntries(ctx context.Context, l *ledger.Ledger, entries []app.Entry, changed func(int) bool) error {
	var records []ledger.Record[*app.Entry]
	for i := range entries {
		if changed(i) {
			records = append(records, ledger.Record[*app.Entry]{Name: fmt.Sprintf("%09d", i), Value: &entries[i]})
		}
	}
	return ledger.Items[*app.Entry](l, r.op.ID).Put(ctx, records...)
}

// replaceEntries stores the operation's full list of objects, replacing any that an earlier attempt stored.
func (r *run) replaceEntries(ctx context.Context, l *ledger.Ledger, entries []app.Entry) error {
	if err := ledger.Items[app.Entry](l, r.op.ID).Clear(ctx); err != nil {
		return err
	}
	return r.saveEntries(ctx, l, entries, func(int) bool { return true })
}

// grant is a deletion's permission to carry out its stored plan. It also records how far the deletion has come.
type grant struct {
	// Wide is set if planning read every namespace. The check before each wave must then do the same.
	Wide bool `json:"wide,omitempty"`
	// Begun is the last wave for which a delete request may have been sent. Done is the last wave confirmed gone.
	Begun int `json:"begun,omitempty"`
	Done  int `json:"done,omitempty"`
	// Settled is set once Restore has stored the final report.
	Settled bool `json:"settled,omitempty"`
}

func grants(l *ledger.Ledger) ledger.Collection[grant] {
	return ledger.NewCollection[grant](l, "app-grants")
}

func (r *run) saveGrant(ctx context.Context, l *ledger.Ledger, g grant) error {
	return grants(l).Put(ctx, ledger.Record[grant]{Name: r.op.ID, Value: g})
}

func (r *run) warn(path, message string) {
	if warning := (api.Warning{Path: path, Message: message}); !slices.Contains(r.report.Warnings, warning) {
		r.report.Warnings = append(r.report.Warnings, warning)
	}
}

func progress(ctx context.Context, phase string, done, total int, waiting string) {
	activities.Report(ctx, func(a *api.Activity) {
		a.Progress, a.Waiting = &api.Progress{Phase: phase, Done: int64(done), Total: int64(total), Unit: "objects"}, waiting
	})
}
