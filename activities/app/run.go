package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	rules "github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube/teardown"
)

// Activities are those of the operations on apps.
type Activities struct{ Env activities.Env }

// run is an operation, as one activity sees it.
type run struct {
	env    activities.Env
	op     *activities.Operation
	config Config
	// request has the fields of all four requests.
	request api.AppDeleteRequest
	report  api.AppReport
	cluster *teardown.Client
}

func newRun(env activities.Env, op *activities.Operation) (*run, error) {
	r := &run{env: env, op: op}
	return r, errors.Join(json.Unmarshal(op.Plan.Spec, &r.config), json.Unmarshal(op.Request, &r.request), json.Unmarshal(op.Report, &r.report))
}

// active loads an operation that may still work.
func (a *Activities) active(ctx context.Context, id string) (*run, error) {
	op, err := activities.Load(ctx, a.Env.Ledger, id)
	if err == nil {
		err = op.CheckActive()
	}
	if err != nil {
		return nil, err
	}
	return newRun(a.Env, op)
}

func (r *run) connect(ctx context.Context) (err error) {
	r.cluster, err = teardown.Connect(ctx, r.env.Cluster, r.config.Label)
	return err
}

func (r *run) checkActive(ctx context.Context, l *ledger.Ledger) error {
	op, err := activities.Load(ctx, l, r.op.ID)
	if err != nil {
		return err
	}
	return op.CheckActive()
}

// write commits with the report, unless the operation has been revoked: from then on only Restore writes.
func (r *run) write(ctx context.Context, do func(*ledger.Ledger) error) error {
	return r.env.Ledger.Fenced(ctx, r.op.ID, func(l *ledger.Ledger) error {
		if err := r.checkActive(ctx, l); err != nil {
			return err
		}
		if err := do(l); err != nil {
			return err
		}
		return r.saveReport(ctx, l)
	})
}

func (r *run) saveReport(ctx context.Context, l *ledger.Ledger) error {
	encoded, err := json.Marshal(r.report)
	if err != nil {
		return err
	}
	return l.SetReport(ctx, r.op.ID, encoded)
}

func loadEntries(ctx context.Context, l *ledger.Ledger, id string) ([]rules.Entry, error) {
	return values(ctx, ledger.Items[rules.Entry](l, id))
}

func values(ctx context.Context, collection ledger.Collection[rules.Entry]) (entries []rules.Entry, err error) {
	for record, err := range collection.All(ctx) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, record.Value)
	}
	return entries, nil
}

// saveEntries writes the entries at the indexes that changed accepts.
func (r *run) saveEntries(ctx context.Context, l *ledger.Ledger, entries []rules.Entry, changed func(int) bool) error {
	var records []ledger.Record[*rules.Entry]
	for i := range entries {
		if changed(i) {
			records = append(records, ledger.Record[*rules.Entry]{Name: fmt.Sprintf("%09d", i), Value: &entries[i]})
		}
	}
	return ledger.Items[*rules.Entry](l, r.op.ID).Put(ctx, records...)
}

// replaceEntries makes these the operation's long list, in place of an earlier attempt's.
func (r *run) replaceEntries(ctx context.Context, l *ledger.Ledger, entries []rules.Entry) error {
	if err := ledger.Items[rules.Entry](l, r.op.ID).Clear(ctx); err != nil {
		return err
	}
	return r.saveEntries(ctx, l, entries, func(int) bool { return true })
}

// grant is a deletion's licence to carry out the plan in its long list, and how far it has come.
type grant struct {
	// Wide is set if the plan was judged on the whole cluster.
	Wide bool `json:"wide,omitempty"`
	// Begun is the last wave of which a delete may have been sent, and Done the last that is confirmed gone.
	Begun int `json:"begun,omitempty"`
	Done  int `json:"done,omitempty"`
	// Settled is set once Restore has made the final account.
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
		a.Progress, a.Waiting = &api.Progress{Phase: phase, Done: int64(done), Total: int64(total)}, waiting
	})
}
