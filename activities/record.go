package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"

	"github.com/drydock-ops/drydock/api"
)

// options returns a request as a result shows it. A long list, such as an application's objects, is only counted.
func options(request api.Request) (json.RawMessage, error) {
	const longest = 8 << 10
	encoded, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &fields); err != nil {
		return nil, err
	}
	for name, value := range fields {
		var list []json.RawMessage
		if len(value) > longest && json.Unmarshal(value, &list) == nil {
			fields[name] = fmt.Appendf(nil, `"%d items"`, len(list))
		}
	}
	return json.Marshal(fields)
}

// startedBy returns who started the workflow, or the zero value if nobody says.
func (a *Activities) startedBy(ctx context.Context, in OpenInput) (who api.Person) {
	if in.Requester != "" {
		who = api.Person{Name: in.Requester, Source: api.FromCaller}
	}
	a.eachEvent(ctx, in.ID, "", func(event *historypb.HistoryEvent) bool {
		started := event.GetWorkflowExecutionStartedEventAttributes()
		who = author(event, started.GetIdentity(), who)
		return false
	})
	return who
}

// author returns who caused an event: the caller that Temporal authenticated, or else the claimed name, or else the
// identity that the caller's client gave.
func author(event *historypb.HistoryEvent, identity string, claimed api.Person) api.Person {
	// Temporal's own components, such as the one that runs schedules, have a principal of the type "temporal".
	principal := event.GetPrincipal()
	if principal.GetName() != "" && principal.GetType() != "temporal" {
		return api.Person{Name: fmt.Sprintf("%.200s", principal.GetName()), Verified: true, Source: api.FromTemporal}
	}
	if claimed.Name != "" || identity == "" {
		return claimed
	}
	return api.Person{Name: fmt.Sprintf("%.200s", identity), Source: api.FromTemporal}
}

// attribute adds to an operation's final status which options applied, and who approved, canceled and resolved it.
func (a *Activities) attribute(ctx context.Context, op *Operation, status *api.Status) {
	if op.Snapshot != nil {
		status.Options, status.Approvals = op.Plan.Options, op.Plan.Approvals
		status.Override, status.Exempt = op.Plan.Override, op.Plan.Exempt
	}
	a.forecast(ctx, op, status)
	if status.StartedBy == nil && op.Requester != "" {
		status.StartedBy = &api.Person{Name: op.Requester, Source: api.FromCaller}
	}
	if status.Resolution == nil && (op.Ending == nil || op.Ending.Cause != api.CauseCanceled) {
		return
	}
	canceler, resolver := *cmp.Or(status.CanceledBy, &api.Person{}), api.Person{}
	r := status.Resolution
	if r != nil && r.By != "unknown" {
		resolver = api.Person{Name: r.By, Source: api.FromCaller}
	}
	var cancel, resolve *historypb.HistoryEvent
	// If the operation's first run was terminated, recovery is ending it in another.
	for _, run := range []string{"", op.Run} {
		a.eachEvent(ctx, op.ID, run, func(event *historypb.HistoryEvent) bool {
			signal := event.GetWorkflowExecutionSignaledEventAttributes().GetSignalName()
			switch {
			case signal == api.SignalResolve && run == "":
				resolve = event
			case signal == api.SignalCancel, event.GetWorkflowExecutionCancelRequestedEventAttributes() != nil,
				event.GetWorkflowExecutionTerminatedEventAttributes() != nil:
				cancel = cmp.Or(cancel, event)
			}
			return true
		})
	}
	canceler = author(cancel, identityOf(cancel), canceler)
	if canceler.Name != "" {
		status.CanceledBy = &canceler
	}
	resolver = author(resolve, identityOf(resolve), resolver)
	if resolver.Name != "" && status.Resolution != nil {
		status.ResolvedBy = &resolver
	}
}

func identityOf(event *historypb.HistoryEvent) string {
	requested := event.GetWorkflowExecutionCancelRequestedEventAttributes()
	parent := requested.GetExternalWorkflowExecution().GetWorkflowId()
	if parent != "" {
		return "workflow " + parent
	}
	return cmp.Or(event.GetWorkflowExecutionSignaledEventAttributes().GetIdentity(), requested.GetIdentity(),
		event.GetWorkflowExecutionTerminatedEventAttributes().GetIdentity())
}

// eachEvent visits a workflow's history until visit returns false. A history that cannot be read costs the record a name,
// which is no reason to hold up the operation.
func (a *Activities) eachEvent(ctx context.Context, id, run string, visit func(*historypb.HistoryEvent) bool) {
	if a.Temporal == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for events := a.Temporal.GetWorkflowHistory(ctx, id, run, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("could not read from Temporal who started or canceled the operation")
			return
		}
		if !visit(event) {
			return
		}
	}
}
