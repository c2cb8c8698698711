package registry

import (
	"encoding/json"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/internal/registry"
)

// planned is a target that needs approval, and a ledger with the finished dry run "plan".
type planned struct {
	*Kind
	t       *testing.T
	request api.RegistryGCRequest
	ended   time.Time
}

var listedTag = api.ExpiredTag{Repository: "app", Tag: "v1", Digest: "sha256:1"}

func encoded[Value any](t *testing.T, value Value) json.RawMessage {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return text
}

func newPlanned(t *testing.T, yes bool) *planned {
	t.Helper()
	ctx := t.Context()
	l, err := ledger.OpenSQLite(ctx, filepath.Join(t.TempDir(), "ledger"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, l.Close()) })
	p := &planned{Kind: shape{pod: onHost + pinned, nodes: []string{"a"}}.kind(t), t: t, ended: time.Now().UTC()}
	p.Env.Ledger = l
	p.Env.Rules = &policy.Book{Targets: map[string]policy.Rules{"demo": {Approval: &policy.Approval{Count: 1}, Fingerprint: "first"}}}
	dry := api.RegistryGCRequest{Target: "demo", DryRun: true, Yes: yes, Retention: []api.Retention{{KeepLast: 1}}}
	p.request = dry
	p.request.DryRun, p.request.Plan = false, "plan"

	snapshot, err := p.Operations().Plan(ctx, dry)
	require.NoError(t, err)
	p.add("plan", dry, p.ended)
	_, err = l.Take(ctx, "plan", encoded(t, snapshot), snapshot.Report, nil)
	require.NoError(t, err)
	proof := &executor.Termination{Ran: true, Message: string(encoded(t, executor.Receipt{Version: 1, Lines: 2}))}
	_, err = l.SetTermination(ctx, "plan", proof, snapshot.Report, []json.RawMessage{encoded(t, listedTag)})
	require.NoError(t, err)
	_, err = l.Revoke(ctx, "plan", nil)
	require.NoError(t, err)
	_, err = l.BeginRestore(ctx, "plan")
	require.NoError(t, err)
	_, err = l.EndRestore(ctx, "plan")
	require.NoError(t, err)
	_, err = l.Finish(ctx, "plan", api.Status{Outcome: api.OutcomeSucceeded, FinishedAt: p.ended},
		ledger.Record[ledger.Event]{Name: "plan"})
	require.NoError(t, err)
	return p
}

func (p *planned) add(id string, r api.RegistryGCRequest, started time.Time) {
	p.t.Helper()
	_, err := p.Env.Ledger.Add(p.t.Context(), ledger.Operation{
		ID: id, Workflow: r.Workflow(), Kind: KindName, Target: r.Target, Request: encoded(p.t, r), StartedAt: started.UnixMilli(),
	})
	require.NoError(p.t, err)
}

func (p *planned) review(after time.Duration) activities.Review {
	p.t.Helper()
	p.add("gc", p.request, p.ended.Add(after))
	review, err := p.Operations().Review(p.t.Context(), "gc", p.request)
	require.NoError(p.t, err)
	require.NotNil(p.t, review.DryRun)
	return review
}

func TestApproversAreShownTheRequestersDryRunOnlyIfItShowsTheSame(t *testing.T) {
	require.Equal(t, "plan", newPlanned(t, true).review(time.Minute).Made)
	require.Empty(t, newPlanned(t, true).review(time.Hour).Made, "the plan is old")
	require.Empty(t, newPlanned(t, false).review(0).Made, "the plan lists no manifests")

	for why, change := range map[string]func(*planned){
		"the request does more": func(p *planned) { p.request.PurgeUndo = true },
		"there is no such plan": func(p *planned) { p.request.Plan = "other" },
		"the target has changed": func(p *planned) {
			p.Env.Rules.Targets["demo"] = policy.Rules{Approval: &policy.Approval{Count: 1}, Fingerprint: "second"}
		},
	} {
		p := newPlanned(t, true)
		change(p)
		require.Empty(t, p.review(0).Made, why)
	}
}

func TestARunIsBoundToAllThatItsApproversWereShown(t *testing.T) {
	p := newPlanned(t, true)
	plan, err := p.loadPlan(t.Context(), p.request)
	require.NoError(t, err)
	dry, err := (&target{spec: plan.spec, kind: p.Kind, op: plan.Operation}).collectionInput(t.Context(), plan.request)
	require.NoError(t, err)
	require.True(t, dry.ListManifests)

	options := registry.Options{Request: p.request}
	require.NoError(t, p.bindToPlan(t.Context(), &options))
	require.Equal(t, []string{listedTag.Key()}, *options.Approved)
	require.Equal(t, p.ended, options.PlannedAt)
}

func TestAPlanThatHasLostPartOfItsListIsRefused(t *testing.T) {
	p := newPlanned(t, true)
	require.NoError(t, ledger.Items[api.ExpiredTag](p.Env.Ledger, "plan").Clear(t.Context()))

	_, err := p.Operations().Plan(t.Context(), p.request)

	require.ErrorContains(t, err, "only part of the list")
	require.Equal(t, api.CauseRefused, api.CauseOf(err))
}
