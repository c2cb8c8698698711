package activities

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/podlog"
	"github.com/drydock-ops/drydock/kube"
)

// ReadLogPart waits for the next part of an executor's log, and returns it encrypted for the caller. The request says
// where that part begins, so any worker can answer, and a repeated attempt returns the same lines.
func (a *Activities) ReadLogPart(ctx context.Context, request api.FollowLogRequest) (api.LogPart, error) {
	seal, err := sealer(request.PublicKey)
	if err != nil {
		return api.LogPart{}, err
	}
	at := *cmp.Or(request.After, &api.LogPosition{})
	for deadline := time.Now().Add(30 * time.Second); ctx.Err() == nil; kube.Sleep(ctx, time.Second) {
		op, err := loaded(a.find(ctx, request.ID))
		if err != nil {
			return api.LogPart{}, err
		}
		part, err := a.logPart(ctx, op, at)
		if err != nil {
			return api.LogPart{}, err
		}
		at = part.Next
		answer := api.LogPart{Next: at, More: part.More, Done: at.Complete && (op.Phase == ledger.Finished || op.Attention != nil)}
		switch {
		case op.Attention != nil:
			answer.Waiting = "the operation needs attention: " + op.Attention.Reason
		case op.PodUID == "":
			answer.Waiting = "the operation has started no executor yet; " + childrenHint(op)
		}
		if len(part.Text) > 0 || answer.Done || request.After == nil || time.Now().After(deadline) {
			answer.Sealed, err = seal(part.Text)
			return answer, err
		}
	}
	return api.LogPart{}, ctx.Err()
}

// logPart reads from the pod for as long as that has something new, because the ledger has only the end of its log.
func (a *Activities) logPart(ctx context.Context, op *Operation, at api.LogPosition) (*podlog.Part, error) {
	part := podlog.After(at)
	switch {
	case op.PodUID == "" && op.Phase == ledger.Finished:
		return nil, noExecutor(op)
	case op.PodUID == "" || at.Complete:
		return part, nil
	case op.Phase != ledger.Finished:
		live, err := a.livePart(ctx, op, at)
		if !executorIsOver(op) || err == nil && len(live.Text) > 0 {
			return live, err
		}
	}
	kept, err := a.keptLog(ctx, op.ID)
	switch {
	case err != nil:
	case kept != nil:
		part.AddKept(*kept)
	case len(at.Marks) > 0:
		part.AddLost()
	default:
		part.Text, err = a.log(ctx, op.ID)
		part.Next.Complete = true
	}
	return part, err
}

func (a *Activities) livePart(ctx context.Context, op *Operation, at api.LogPosition) (*podlog.Part, error) {
	// The kubelet of a lost node never answers.
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	part := podlog.After(at)
	pod, err := a.executorPod(ctx, op)
	if pod == nil || err != nil {
		return part, err
	}
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	part.Named = len(statuses) > 1
	for _, container := range statuses {
		if container.State.Running == nil && container.State.Terminated == nil {
			continue
		}
		options := corev1.PodLogOptions{Container: container.Name}
		if since := part.Since(container.Name); !since.IsZero() {
			options.SinceTime = new(metav1.NewTime(since))
		}
		if err := part.AddLive(container.Name, a.logSource(ctx, op, pod, options)); err != nil {
			return nil, retryable{err} // The pod may just have been deleted, and the ledger then has its log.
		}
	}
	return part, nil
}
