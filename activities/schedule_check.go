package activities

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/misread"
)

// CheckScheduled plans a new schedule's request as a run would, so that its mistakes do not wait for the night. It leaves
// out what depends on the time of a run: the windows, the approval and the target's lock.
func (a *Activities) CheckScheduled(ctx context.Context, s api.Schedule) error {
	if err := misread.Request(s.Workflow, s.Request); err != nil {
		return err
	}
	var named struct {
		Target string `json:"target"`
	}
	// A malformed request names no target, which is reported below.
	_ = json.Unmarshal(s.Request, &named)
	i := slices.IndexFunc(a.Targets, func(t api.Target) bool { return t.Name == named.Target })
	if i < 0 {
		return api.BadInput(`the worker has no target %q; run "drydock targets" to list its targets`, named.Target)
	}
	if Lookup(s.Workflow).Child {
		return api.BadInput("only another operation can start %s, so a schedule cannot", s.Workflow)
	}
	kind := a.Kinds[a.Targets[i].Kind]
	request, err := kind.Operations().Decode(s.Workflow, s.Request)
	if err != nil {
		return err
	}
	if err := kind.Operations().CheckScheduled(request); err != nil {
		return err
	}
	if _, err = planOf(ctx, kind, request); !Final(err) {
		return err
	}
	why := api.AsError(err)
	return api.Errorf(why.Cause, "schedule %s was not created, because a run could not start now: %s",
		s.Name, strings.TrimPrefix(why.Message, "nothing was changed: "))
}
