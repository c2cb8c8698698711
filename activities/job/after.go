package job

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/stop"
)

// follow makes a surveyed target take over from the operation that keeps its workloads stopped.
func (k *Kind) follow(ctx context.Context, t *target, id string) error {
	earlier, err := activities.Predecessor(ctx, k.Env, k, api.WorkflowJobRun, id)
	if err != nil {
		return err
	}
	planned, err := activities.SpecOf[spec](earlier)
	if err != nil {
		return err
	}
	recorded, err := activities.AdmissionOf[[]stop.State](earlier)
	if err != nil {
		return err
	}
	t.After, err = t.Set.Inherit(id, planned.Set, recorded)
	t.spec.Set, t.spec.After = t.Set, t.After
	// Even if this Job's failure changes nothing, it leaves the data as the earlier Job did.
	t.spec.FailureIsSafe = false
	return err
}

// suggestAfter refuses a plain run of a target whose last Job has failed, and names the flag that is missing.
func (k *Kind) suggestAfter(ctx context.Context, target string) error {
	waiting, err := k.Env.Ledger.NeedingAttention(ctx)
	for _, op := range waiting {
		if op.Target != target {
			continue
		}
		if _, err := activities.Predecessor(ctx, k.Env, k, api.WorkflowJobRun, op.ID); err == nil {
			return api.Refused("target %s is held by operation %s, whose work may be half done; "+
				"to run the Job while the workloads stay stopped, add --after %s", target, op.ID, api.ShellWord(op.ID))
		}
	}
	return err
}

// followUpCommand returns the command that runs the operation's Job again.
func (t *target) followUpCommand() string {
	const longest = 200
	command := fmt.Sprintf("drydock job run %s --after %s", t.op.Target, api.ShellWord(t.op.ID))
	var parameters strings.Builder
	for _, name := range slices.Sorted(maps.Keys(t.spec.Parameters)) {
		parameters.WriteString(" --param " + api.ShellWord(name+"="+t.spec.Parameters[name]))
	}
	if parameters.Len() > longest || strings.ContainsFunc(parameters.String(), unicode.IsControl) {
		return command + " --param NAME=VALUE"
	}
	return command + parameters.String()
}

func (*Kind) checkScheduled(r api.JobRunRequest) error {
	if r.After != "" {
		return api.BadInput(`"after" follows up one failed operation, so it cannot be scheduled; leave it out`)
	}
	return nil
}
