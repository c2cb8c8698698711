package job

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/stop"
)

// Kind holds the job targets of one worker.
type Kind struct {
	Env     activities.Env
	Targets map[string]Config
}

// spec is what an operation stores in its snapshot when it is planned.
type spec struct {
	Set           stop.Set               `json:"set"`
	Template      corev1.PodTemplateSpec `json:"template"`
	Parameters    map[string]string      `json:"parameters"`
	FailureIsSafe bool                   `json:"failureIsSafe,omitempty"`
	After         stop.Predecessor       `json:"after,omitzero"`
}

// KindName is the kind's key in a target's configuration.
const KindName = "job"

func (k *Kind) Namespace(target string) string { return k.Targets[target].Namespace }

func (k *Kind) Diagnose(ctx context.Context, name string) error {
	config, err := activities.TargetConfig(KindName, name, k.Targets)
	if err != nil {
		return err
	}
	t, err := k.survey(ctx, name, config, nil)
	if err != nil {
		return err
	}
	return t.rehearse(ctx, k.Env.Rules.Of(KindName, name).AllowChanges)
}

// planRun makes all of a dry run's checks, so a dry run needs no further activity.
func (k *Kind) planRun(ctx context.Context, r api.JobRunRequest) (plan activities.Plan[spec, api.JobRunReport], err error) {
	config, err := activities.TargetConfig(KindName, r.Target, k.Targets)
	if err != nil {
		return plan, err
	}
	parameters, err := values(config.Parameters, r.Parameters)
	if err != nil {
		return plan, err
	}
	t, err := k.survey(ctx, r.Target, config, parameters)
	if err != nil {
		return plan, err
	}
	if r.After != "" {
		err = k.follow(ctx, t, r.After)
	} else {
		err = k.suggestAfter(ctx, r.Target)
	}
	if err != nil {
		return plan, err
	}
	if err := t.rehearse(ctx, k.Env.Rules.Of(KindName, r.Target).AllowChanges); err != nil {
		return plan, err
	}
	states, err := t.States(ctx)
	if err != nil {
		return plan, err
	}
	plan.Snapshot = activities.Snapshot{
		Namespace: config.Namespace, Subject: t.Set.Subject(), ReadOnly: r.DryRun, Foreign: true, Timeouts: config.Timeouts,
	}
	if !r.DryRun {
		plan.Locks = append(t.Set.Locks(), activities.TargetLock(r.Target))
		plan.Stopped, plan.After = t.Set.Serving(), r.After
	}
	r.Parameters = parameters
	plan.Applied = r
	plan.Spec, plan.Report = t.spec, t.spec.report(r.DryRun, states)
	return plan, nil
}

// survey returns the target in its current state. The result belongs to no operation, so it is good only for reading
// and for dry runs.
func (k *Kind) survey(ctx context.Context, name string, config Config, parameters map[string]string) (*target, error) {
	set, err := stop.Survey(ctx, k.Env.Cluster, config.Namespace, config.Workloads, config.Claims)
	return &target{
		Stop: stop.Stop{
			Cluster: k.Env.Cluster, Set: set, Scope: kube.Scope{ID: "rehearsal of " + name, Target: name, Namespace: config.Namespace},
		},
		spec: spec{Set: set, Template: config.Template, Parameters: parameters, FailureIsSafe: config.FailureIsSafe},
	}, err
}

func (k *Kind) bind(op *activities.Operation, s spec) (activities.Target, error) {
	return &target{
		Stop: stop.Stop{
			Cluster: k.Env.Cluster, Set: s.Set, Scope: op.Scope(), Epoch: op.Epoch, RestoreEpoch: op.RestoreEpoch(), JobUID: op.JobUID,
			After: s.After,
		},
		spec: s, op: op,
	}, nil
}
