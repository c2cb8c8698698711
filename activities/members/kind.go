package members

import (
	"context"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"go.temporal.io/sdk/activity"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	pods "github.com/drydock-ops/drydock/kube/members"
)

// Kind is the members targets of one worker.
type Kind struct {
	Env     activities.Env
	Targets map[string]Config
}

// Decode implements activities.Kind.
func (*Kind) Decode(workflow string, data []byte) (api.Request, error) {
	if workflow != api.WorkflowMemberRetire {
		return nil, api.BadInput("%s is not a workflow of a members target", workflow)
	}
	return api.Decode[api.MemberRetireRequest](data)
}

// Namespace implements activities.Kind.
func (k *Kind) Namespace(target string) string { return k.Targets[target].Namespace }

// Diagnose implements activities.Kind.
func (k *Kind) Diagnose(ctx context.Context, target string) error {
	config, ok := k.Targets[target]
	if !ok {
		return activities.UnknownTarget("members", target, k.Targets)
	}
	s := site{Config: config, cluster: k.Env.Cluster}
	all, err := s.list(ctx, config.Selector)
	if err != nil {
		return err
	}
	running := slices.IndexFunc(all, s.runs)
	if running < 0 {
		return api.Refused("no pod %s runs in namespace %s", config.Selector, config.Namespace)
	}
	backend, err := s.backend(ctx, &all[running])
	if err == nil {
		_, err = backend.Inspect(ctx)
	}
	for _, pod := range all {
		if err == nil && config.guarded() && !pods.Hooked(&pod) {
			return api.Refused(`pod %s/%s has no preStop hook, so it would stop before it was emptied; run "drydock member attach"`, pod.Namespace, pod.Name)
		}
	}
	return err
}

// Plan implements activities.Kind. Only an operation that may empty a member takes the target, so a
// plain restart never waits behind a move. Temporal repeats Plan for as long as the target is taken.
func (k *Kind) Plan(ctx context.Context, request api.Request) (snapshot activities.Snapshot, err error) {
	config, ok := k.Targets[request.TargetName()]
	asked, retire := request.(api.MemberRetireRequest)
	if !ok || !retire {
		return snapshot, activities.UnknownTarget("members", request.TargetName(), k.Targets)
	}
	r := &retirement{env: k.Env, spec: spec{Config: config, Request: asked, PodUID: types.UID(asked.UID)}}
	var a *assessment
	if asked.Guard == "" || asked.DryRun {
		a, err = r.find(ctx)
	} else {
		a, err = r.awaitVerdict(ctx)
	}
	if err != nil {
		return snapshot, err
	}
	if a.Claim != nil {
		r.Claim, r.ClaimUID = a.Claim.Name, a.Claim.UID
	}
	snapshot = activities.Snapshot{Namespace: config.Namespace, Subject: r.subject(), Queue: true, ReadOnly: asked.DryRun, Quiet: a.Loss() == ""}
	if !asked.DryRun && (a.Requested || a.verdict().Action.Empties()) {
		snapshot.Locks = []string{activities.TargetLock(asked.Target)}
		if r.Claim != "" {
			snapshot.Locks = append(snapshot.Locks, kube.ClaimLock(config.Namespace, r.Claim))
		}
	}
	report := api.MemberReport{DryRun: asked.DryRun, Pod: asked.Pod, UID: string(r.PodUID), Claim: r.Claim, Warnings: []api.Warning{}}
	return activities.With(snapshot, r.spec, report)
}

// find pins the pod that a person has named.
func (r *retirement) find(ctx context.Context) (*assessment, error) {
	a, err := r.observe(ctx)
	switch {
	case err != nil:
		return nil, err
	case a.pod == nil && r.PodUID != "":
		return nil, api.Refused("%s with UID %s does not exist", r, r.PodUID)
	case a.pod == nil:
		return nil, api.Refused("%s does not exist", r)
	case !r.Config.selects(a.pod.Labels):
		return nil, r.stranger()
	}
	if r.PodUID == "" && activity.IsActivity(ctx) {
		if info := activity.GetInfo(ctx); info.Attempt > 1 && a.pod.CreationTimestamp.After(info.ScheduledTime) {
			return nil, api.Refused("%s was replaced while this operation waited for its turn", r)
		}
	}
	r.PodUID = a.pod.UID
	return a, nil
}

func (r *retirement) stranger() error {
	return api.Refused("%s is not a member of target %s, whose pods are %s", r, r.Request.Target, r.Config.Selector)
}

func (c Config) selects(set labels.Set) bool {
	selector, err := labels.Parse(c.Selector)
	return err == nil && selector.Matches(set)
}

// awaitVerdict is the guard's patience. A deletion cannot be taken back, so a refusal is judged again
// until it passes or the member ends, and meanwhile leaves the target to others.
func (r *retirement) awaitVerdict(ctx context.Context) (a *assessment, err error) {
	var told string
	err = activities.Until(ctx, 5*time.Minute, func(ctx context.Context) error {
		if a, err = r.assess(ctx); err != nil {
			return err
		}
		v := a.verdict()
		switch {
		case a.pod != nil && !r.Config.selects(a.pod.Labels):
			return r.stranger()
		case v.Action == api.MemberRelease && !a.PodDeleted && a.Loss() != "":
			return kube.Waiting("%s; nothing is done until the member recovers or its pod is deleted", v.Reason)
		case v.Action != api.MemberRefuse:
			return nil
		case v.Reason != told:
			told = v.Reason
			zerolog.Ctx(ctx).Warn().Str("pod", r.Request.Pod).Str("reason", told).Msg("the member is refused, and is judged again")
			// Events expire, so a refusal that lasts is told again.
			occasion := string(r.PodUID) + time.Now().Truncate(30*time.Minute).UTC().String()
			if err := r.event(ctx, occasion, "MemberRefused", "The member is held, because "+a.Loss()+" and it cannot be retired: "+told); err != nil {
				return err
			}
		}
		return kube.Waiting("refused: %s", v.Reason)
	}, r.watch())
	return a, err
}
