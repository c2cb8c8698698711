package member

import (
	"context"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"go.temporal.io/sdk/activity"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

// Kind holds the members targets of one worker.
type Kind struct {
	Env     activities.Env
	Targets map[string]Config
}

// KindName is the kind's key in a target's configuration.
const KindName = "members"

func (k *Kind) Namespace(target string) string { return k.Targets[target].Namespace }

func (k *Kind) Diagnose(ctx context.Context, target string) error {
	config, err := activities.TargetConfig(KindName, target, k.Targets)
	if err != nil {
		return err
	}
	s := site{Config: config, cluster: k.Env.Cluster}
	all, err := s.list(ctx, config.Selector)
	if err != nil {
		return err
	}
	running := slices.DeleteFunc(slices.Clone(all), func(pod corev1.Pod) bool { return !s.runs(pod) })
	if len(running) == 0 {
		return api.Refused("no running pod matches %s in namespace %s; check the target's selector and namespace",
			config.Selector, config.Namespace)
	}
	if err := s.checkStrength(ctx, running); err != nil {
		return err
	}
	for _, pod := range all {
		if config.guarded() && !kubemember.Hooked(&pod) {
			return api.Refused(`pod %s/%s has no preStop hook, so it would stop before its data was moved; `+
				`run "drydock member attach %[1]s/STATEFULSET"`, pod.Namespace, pod.Name)
		}
	}
	return nil
}

// planRetire locks the target only for an operation that may empty a member, so that a plain restart never waits behind
// a move. While another operation holds the lock, Temporal retries the activity, and the member is judged again.
func (k *Kind) planRetire(ctx context.Context, asked api.MemberRetireRequest) (plan activities.Plan[spec, api.MemberReport], err error) {
	config, err := activities.TargetConfig(KindName, asked.Target, k.Targets)
	if err != nil {
		return plan, err
	}
	r := &retirement{env: k.Env, spec: spec{Config: config, Request: asked, PodUID: types.UID(asked.UID)}}
	var a *assessment
	if asked.Guard == "" || asked.DryRun {
		a, err = r.find(ctx)
	} else {
		a, err = r.awaitVerdict(ctx)
	}
	if err != nil {
		return plan, err
	}
	if a.Claim != nil {
		r.Claim, r.ClaimUID = a.Claim.Name, a.Claim.UID
	}
	if err := r.planReplacement(ctx, a.pod); err != nil {
		return plan, err
	}
	plan.Snapshot = activities.Snapshot{
		Namespace: config.Namespace, Subject: r.subject(), Queue: true, ReadOnly: asked.DryRun, Quiet: a.Loss() == "",
	}
	if !asked.DryRun && (a.Requested || a.verdict().Action.Empties()) {
		plan.Locks = []string{activities.TargetLock(asked.Target)}
		if r.Claim != "" {
			plan.Locks = append(plan.Locks, kube.ClaimLock(config.Namespace, r.Claim))
		}
	}
	plan.Spec = r.spec
	plan.Report = api.MemberReport{DryRun: asked.DryRun, Pod: asked.Pod, UID: string(r.PodUID), Claim: r.Claim, Warnings: []api.Warning{}}
	return plan, nil
}

// find looks up the pod that the request names and records its UID, so that a replacement pod of the same name is never
// retired in its place.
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
		info := activity.GetInfo(ctx)
		if info.Attempt > 1 && a.pod.CreationTimestamp.After(info.ScheduledTime) {
			return nil, api.Refused("%s was replaced while this operation waited for its turn; run the command again to retire the new pod", r)
		}
	}
	r.PodUID = a.pod.UID
	return a, nil
}

func (r *retirement) stranger() error {
	return api.Refused("%s is not a member of target %s, whose selector is %s", r, r.Request.Target, r.Config.Selector)
}

// awaitVerdict waits until a member whose pod or PVC was deleted can be retired or released. A deletion cannot be
// undone, so a refusal is judged again until it passes or the member stops, and the target stays unlocked meanwhile.
// The loop is in the activity because it can poll for hours, which would only fill the workflow's history.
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
			zerolog.Ctx(ctx).Warn().Str("pod", r.Request.Pod).Str("reason", told).Msg("the member cannot be retired yet; the guard keeps checking")
			// Kubernetes expires Events, so a lasting refusal gets a new one every half hour.
			occasion := string(r.PodUID) + time.Now().Truncate(30*time.Minute).UTC().String()
			err := r.event(ctx, occasion, "MemberRefused", "The member must be retired, because "+a.Loss()+", but that is not safe yet: "+told)
			if err != nil {
				return err
			}
		}
		return kube.Waiting("%s cannot be retired yet: %s", r, v.Reason)
	}, r.watch())
	return a, err
}
