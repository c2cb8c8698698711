package job

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/stop"
)

// Kind is the job targets of one worker.
type Kind struct {
	Env     activities.Env
	Targets map[string]Config
}

// spec is the kind's part of a snapshot.
type spec struct {
	Set           stop.Set               `json:"set"`
	Template      corev1.PodTemplateSpec `json:"template"`
	Parameters    map[string]string      `json:"parameters"`
	FailureIsSafe bool                   `json:"failureIsSafe,omitempty"`
}

// Decode implements activities.Kind.
func (*Kind) Decode(workflow string, data []byte) (api.Request, error) {
	if workflow != api.WorkflowJobRun {
		return nil, api.BadInput("%s is not a workflow of a job target", workflow)
	}
	return api.Decode[api.JobRunRequest](data)
}

// Namespace implements activities.Kind.
func (k *Kind) Namespace(target string) string { return k.Targets[target].Namespace }

// Diagnose implements activities.Kind.
func (k *Kind) Diagnose(ctx context.Context, name string) error {
	config, ok := k.Targets[name]
	if !ok {
		return activities.UnknownTarget("job", name, k.Targets)
	}
	t, err := k.survey(ctx, name, config, nil)
	if err != nil {
		return err
	}
	return t.rehearse(ctx)
}

// Plan implements activities.Kind. It makes all of a dry run's checks.
func (k *Kind) Plan(ctx context.Context, request api.Request) (snapshot activities.Snapshot, err error) {
	r, _ := request.(api.JobRunRequest) // Decode made it
	config, ok := k.Targets[r.Target]
	if !ok {
		return snapshot, activities.UnknownTarget("job", r.Target, k.Targets)
	}
	parameters, err := values(config.Parameters, r.Parameters)
	if err != nil {
		return snapshot, err
	}
	t, err := k.survey(ctx, r.Target, config, parameters)
	if err != nil {
		return snapshot, err
	}
	if err := t.rehearse(ctx); err != nil {
		return snapshot, err
	}
	states, err := t.States(ctx)
	if err != nil {
		return snapshot, err
	}
	snapshot = activities.Snapshot{Namespace: config.Namespace, Subject: t.Set.Subject(), ReadOnly: r.DryRun, Foreign: true, Timeouts: config.Timeouts}
	if !r.DryRun {
		snapshot.Locks = append(t.Set.Locks(), activities.TargetLock(r.Target))
	}
	return activities.With(snapshot, t.spec, t.spec.report(r.DryRun, states))
}

// survey returns the target as it is now, with no operation: it can be read and rehearsed.
func (k *Kind) survey(ctx context.Context, name string, config Config, parameters map[string]string) (*target, error) {
	set, err := stop.Survey(ctx, k.Env.Cluster, config.Namespace, config.Workloads, config.Claims)
	return &target{
		Stop: stop.Stop{Cluster: k.Env.Cluster, Set: set, Scope: kube.Scope{ID: "rehearsal of " + name, Target: name, Namespace: config.Namespace}},
		spec: spec{Set: set, Template: config.Template, Parameters: parameters, FailureIsSafe: config.FailureIsSafe},
	}, err
}

// Bind implements activities.JobKind.
func (k *Kind) Bind(op *activities.Operation) (activities.Target, error) {
	s, err := specOf(op)
	return &target{
		Stop: stop.Stop{Cluster: k.Env.Cluster, Set: s.Set, Scope: op.Scope(), Epoch: op.Epoch, RestoreEpoch: op.RestoreEpoch(), JobUID: op.JobUID},
		spec: s, op: op,
	}, err
}

func specOf(op *activities.Operation) (s spec, err error) {
	if err := json.Unmarshal(op.Plan.Spec, &s); err != nil {
		return s, fmt.Errorf("reading the snapshot of operation %s: %w", op.ID, err)
	}
	return s, nil
}
