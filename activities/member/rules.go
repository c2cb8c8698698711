package member

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// reviewRetire exempts the guard's retirements from approval and windows. Anyone can send such a request, but it empties
// a member only if Kubernetes shows that its pod or its PVC is being deleted already.
func (*Kind) reviewRetire(_ context.Context, _ string, r api.MemberRetireRequest) (activities.Review, error) {
	if r.DryRun || r.Guard != "" {
		return activities.Review{}, nil
	}
	dry := r
	dry.DryRun = true
	return activities.Review{DryRun: dry, Read: func(dryRun *activities.Operation) (activities.Reviewed, error) {
		report, err := activities.Succeeded[api.MemberReport](dryRun)
		r.UID = report.UID
		reviewed := activities.Reviewed{Request: r, Summary: fmt.Sprintf("Empty member %s, and then delete pod %s.", report.Member, report.Pod)}
		if report.Claim != "" {
			reviewed.Details = []string{"delete PVC " + report.Claim}
		}
		if report.Replace {
			reviewed.Details = append(reviewed.Details, "join the pod that replaces it")
		}
		if !report.Replace && report.Next != "" {
			reviewed.Notes = []string{"the replacement pod starts empty; next step: " + report.Next}
		}
		reviewed.Details = append(reviewed.Details, fmt.Sprintf("verdict: %s (%s)", report.Action, report.Reason))
		return reviewed, err
	}}, nil
}

// Release keeps the guard's operations on a pod for as long as the pod exists, because the guard counts them to find the
// next one's ID.
func (k *Kind) Release(ctx context.Context, op *activities.Operation) (bool, error) {
	r, err := activities.RequestOf[api.MemberRetireRequest](op)
	namespace := k.Namespace(op.Target)
	if err != nil || r.Guard == "" || namespace == "" {
		return err == nil, err
	}
	pod, err := k.Env.Cluster.CoreV1().Pods(namespace).Get(ctx, r.Pod, metav1.GetOptions{})
	if kube.IgnoreNotFound(err) != nil || err == nil && string(pod.UID) == r.UID {
		return false, err
	}
	return true, ConditionsIn(k.Env.Ledger).Delete(ctx, r.UID)
}
