package ledger_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// past adds operations to a ledger, each a second after the last.
type past struct {
	t       *testing.T
	l       *ledger.Ledger
	seconds int64
}

// add leaves the operation running if it has no outcome.
func (p *past) add(id, workflow, requester, request string, outcome api.Outcome) {
	ctx := p.t.Context()
	p.seconds++
	_, err := p.l.Add(ctx, ledger.Operation{
		ID: id, Workflow: workflow, Requester: requester, Request: json.RawMessage(request), StartedAt: p.seconds * 1000,
	})
	require.NoError(p.t, err)
	if outcome != "" {
		p.end(id, outcome)
	}
}

func (p *past) end(id string, outcome api.Outcome) {
	ctx := p.t.Context()
	_, revoke := p.l.Revoke(ctx, id, nil)
	_, begin := p.l.BeginRestore(ctx, id)
	_, end := p.l.EndRestore(ctx, id)
	_, err := p.l.Finish(ctx, id, api.Status{ID: id, Outcome: outcome}, ledger.Record[ledger.Event]{Name: id})
	require.NoError(p.t, errors.Join(revoke, begin, end, err))
}

// listed reads pages of one operation, none of which may be empty.
func (p *past) listed(request api.ListRequest) (ids []string) {
	for request.Limit = 1; ; {
		page, err := p.l.List(p.t.Context(), request)
		require.NoError(p.t, err)
		require.Len(p.t, page.Items, 1)
		ids, request.After = append(ids, page.Items[0].ID), page.Next
		if page.Next == "" {
			return ids
		}
	}
}

func filteredList(t *testing.T, d database) {
	p := &past{t: t, l: d.ledger(t)}
	p.add("old drill", api.WorkflowPostgresRestore, "ann", `{"drill":true}`, api.OutcomeFailed)
	p.add("restore", api.WorkflowPostgresRestore, "ann", `{"to":"\"drill\":true"}`, api.OutcomeFailed)
	p.add("drill", api.WorkflowPostgresRestore, "ann", `{"drill":true}`, api.OutcomeRefused)
	p.add("dry run", api.WorkflowPostgresRestore, "ann", `{"drill":true,"dryRun":true}`, api.OutcomeSucceeded)
	p.add("running", api.WorkflowPostgresRestore, "ann", `{"drill":true}`, "")

	bad := []api.Outcome{api.OutcomeFailed, api.OutcomeRefused}
	require.Equal(t, []string{"drill", "restore", "old drill"}, p.listed(api.ListRequest{Outcomes: bad}))
	require.Equal(t, []string{"running", "dry run", "drill"}, p.listed(api.ListRequest{Since: time.Unix(3, 0)}))
	require.Equal(t, []string{"running", "drill", "old drill"}, p.listed(api.ListRequest{Drills: true}))
	require.Equal(t, []string{"drill"}, p.listed(api.ListRequest{Drills: true, Since: time.Unix(2, 0), Outcomes: bad}))

	page, err := p.l.List(t.Context(), api.ListRequest{})
	require.NoError(t, err)
	for _, status := range page.Items {
		require.Equal(t, status.ID != "restore", status.Drill, status.ID)
	}
	_, err = p.l.List(t.Context(), api.ListRequest{Outcomes: []api.Outcome{"faild"}})
	require.Equal(t, api.CauseBadInput, api.CauseOf(err))
}

func hiddenChildren(t *testing.T, d database) {
	p, ctx := &past{t: t, l: d.ledger(t)}, t.Context()
	p.add("clean", api.WorkflowCacheClean, "ann", `{}`, "")
	p.add("clean.review", api.WorkflowCacheClean, "workflow clean", `{"dryRun":true}`, api.OutcomeSucceeded)
	p.add("clean/done", api.WorkflowCacheNode, "workflow clean", `{}`, api.OutcomeFailed)
	p.add("clean/slow", api.WorkflowCacheNode, "workflow clean", `{}`, "")
	p.add("clean/stuck", api.WorkflowCacheNode, "workflow clean", `{}`, "")
	p.add("disguised", api.WorkflowRegistryGC, "workflow clean", `{}`, api.OutcomeSucceeded)
	p.add("a user's", api.WorkflowRegistryGC, "workflow theirs", `{"dryRun":true}`, api.OutcomeSucceeded)
	_, err := p.l.Revoke(ctx, "clean/stuck", nil)
	require.NoError(t, err)
	require.NoError(t, p.l.SetAttention(ctx, "clean/stuck", api.Attention{Reason: "no proof"}, ledger.Record[ledger.Event]{Name: "stuck"}))

	hiding := api.ListRequest{HideChildren: true}
	require.Len(t, p.listed(api.ListRequest{}), 7)
	require.Equal(t, []string{"a user's", "disguised", "clean/stuck", "clean"}, p.listed(hiding))
	p.end("clean", api.OutcomeFailed)
	require.Equal(t, []string{"a user's", "disguised", "clean/stuck", "clean/slow", "clean"}, p.listed(hiding))
	p.end("clean/stuck", api.OutcomeFailed)
	p.end("clean/slow", api.OutcomeSucceeded)
	require.Equal(t, []string{"a user's", "disguised", "clean"}, p.listed(hiding))
}
