package member

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/member"
	"github.com/drydock-ops/drydock/kube"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

// yieldAfter is how long a replacement that makes no progress may keep the target locked while another member's data is
// at risk. That member's grace period is running out meanwhile.
const yieldAfter = 2 * time.Minute

// planReplacement decides whether a replacement will be joined. It is recognised by having the retired pod's name.
func (r *retirement) planReplacement(ctx context.Context, pod *corev1.Pod) (err error) {
	chosen, joins := cmp.Or(r.Request.Replace, r.Config.Replace), databases[r.Config.Backend].joins()
	if !*cmp.Or(chosen, &joins) || pod == nil {
		return nil
	}
	owner := metav1.GetControllerOf(pod)
	switch {
	case !joins:
		return api.BadInput("Drydock cannot join a replacement to %s; leave out replace (--replace)", r.Config.Backend)
	case owner != nil && pod.GenerateName == "", owner != nil && owner.Kind == "StatefulSet":
		if owner.APIVersion == "apps/v1" {
			r.StatefulSet = owner.Name
		}
		r.Replace, err = r.replacementComing(ctx)
	case r.Request.Guard == "" && chosen != nil:
		// The guard goes on without a replacement instead, because its pod is going in any case.
		return api.Refused("no controller will make another pod named %s, as a StatefulSet would, so there is no replacement to join; "+
			"retire it with --replace=false", pod.Name)
	}
	return err
}

// MemberReplace joins the retired member's replacement to the database. The target stays locked meanwhile, so the next
// member is judged at full strength. The loop is in the activity, so that its polling adds nothing to the history.
func (s *Activities) MemberReplace(ctx context.Context, id string) error {
	r, err := load(ctx, s.Env, id)
	if err != nil {
		return err
	}
	conditions, err := readConditions(ctx, s.Env.Ledger, r.PodUID)
	if err != nil {
		return err
	}
	timeout := cmp.Or(r.Config.ReplaceTimeout, api.Duration(time.Hour))
	began, remaining := time.Now(), activities.Remaining(ctx, timeout)
	for advanced := began; ; kube.Sleep(ctx, min(100*time.Millisecond+time.Since(began)/50, 5*time.Second)) {
		if err := cmp.Or(ctx.Err(), r.checkActive(ctx)); err != nil {
			return err
		}
		j, err := r.join(ctx, conditions.Standing)
		if err != nil {
			j = member.Joining{Waiting: err.Error()}
		}
		if j.Copying {
			advanced = time.Now()
		}
		switch {
		case j.Joined != nil:
			return r.record(ctx, func(report *api.MemberReport, _ *Conditions) { report.Replacement, report.Next = j.Joined, "" })
		case err == nil && j.Waiting == "":
			return r.warn(ctx, "MemberNotReplaced", "No replacement was joined, because StatefulSet "+r.StatefulSet+" no longer has this pod")
		case activities.Final(err) && !apierrors.IsForbidden(err):
			return r.notReplaced(j.Waiting)
		case time.Since(began) > remaining:
			return r.notReplaced(fmt.Sprintf("after %s (the target's replaceTimeout), %s", timeout, j.Waiting))
		case time.Since(advanced) > yieldAfter && conditions.Standing.Role != api.MemberVoting:
			// A voting member's replacement never makes way, because the guard removes no other until it has joined.
			other := r.nextAtRisk(ctx)
			if other != "" {
				return r.notReplaced(fmt.Sprintf("%s, and pod %s could wait no longer for its own retirement", j.Waiting, other))
			}
		}
		activities.Report(ctx, func(a *api.Activity) { a.Waiting = "the replacement has not joined yet: " + j.Waiting })
	}
}

func (r *retirement) notReplaced(why string) error {
	return api.Failed("%s was retired and no data was lost, but its replacement was not joined: %s", r, why)
}

// join takes one step with the replacement. It returns the zero value if no replacement is coming.
func (r *retirement) join(ctx context.Context, retired member.Standing) (j member.Joining, err error) {
	coming, err := r.replacementComing(ctx)
	if err != nil || !coming {
		return j, err
	}
	pod, err := r.env.Cluster.CoreV1().Pods(r.Config.Namespace).Get(ctx, r.Request.Pod, metav1.GetOptions{})
	if err != nil || pod.UID == r.PodUID {
		return member.Joining{Waiting: "its pod does not exist yet"}, kube.IgnoreNotFound(err)
	}
	if !r.Config.selects(pod.Labels) {
		return j, r.stranger()
	}
	loss, err := r.site().loss(ctx, pod)
	if err != nil || loss != "" {
		return j, cmp.Or(err, api.Failed("it is leaving too: %s", loss))
	}
	if pod.DeletionTimestamp != nil {
		return member.Joining{Waiting: "its pod is restarting"}, nil
	}
	backend, err := r.site().backend(ctx, pod)
	if err != nil {
		return j, err
	}
	j, err = backend.(member.Joiner).Join(ctx, retired)
	if j.Joined == nil && pod.Spec.NodeName == "" {
		j.Waiting = "its pod is not scheduled"
	}
	return j, err
}

// replacementComing reports false if the pod's StatefulSet was deleted, or scaled down so that it lacks this pod.
func (r *retirement) replacementComing(ctx context.Context) (bool, error) {
	if r.StatefulSet == "" {
		return true, nil
	}
	set, err := r.env.Cluster.AppsV1().StatefulSets(r.Config.Namespace).Get(ctx, r.StatefulSet, metav1.GetOptions{})
	if err != nil {
		return false, kube.IgnoreNotFound(err)
	}
	ordinal, err := strconv.Atoi(strings.TrimPrefix(r.Request.Pod, set.Name+"-"))
	ordinal -= int(cmp.Or(set.Spec.Ordinals, &appsv1.StatefulSetOrdinals{}).Start)
	return set.DeletionTimestamp == nil && ordinal >= 0 && ordinal < int(*set.Spec.Replicas), err
}

// loss says why a running member's data is about to be lost, or returns "" if it is not.
func (s site) loss(ctx context.Context, pod *corev1.Pod) (string, error) {
	if !s.runs(*pod) {
		return "", nil
	}
	observed, err := kubemember.Observe(ctx, s.cluster, pod, kubemember.Layout{Container: s.Container, Volume: s.Volume})
	return observed.Loss(), err
}

// nextAtRisk returns the name of a member that needs retiring, or "" if none is known to.
func (r *retirement) nextAtRisk(ctx context.Context) string {
	// The caller asks again within seconds, so an error only delays the answer.
	all, _ := r.site().list(ctx, r.Config.Selector)
	for _, pod := range all {
		loss, err := r.site().loss(ctx, &pod)
		if err == nil && loss != "" && pod.UID != r.PodUID {
			return pod.Name
		}
	}
	return ""
}
