package member

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/member"
	"github.com/drydock-ops/drydock/kube"
)

// spec is what an operation stores in its snapshot when it is planned.
type spec struct {
	Config  Config                  `json:"config"`
	Request api.MemberRetireRequest `json:"request"`
	PodUID  types.UID               `json:"podUID"`
	// Claim and ClaimUID identify the only PVC that the operation may delete.
	Claim    string    `json:"claim,omitempty"`
	ClaimUID types.UID `json:"claimUID,omitempty"`
	// Replace is set if the pod that replaces an emptied member is to be joined. StatefulSet makes that pod, unless an
	// operator does.
	Replace     bool   `json:"replace,omitempty"`
	StatefulSet string `json:"statefulSet,omitempty"`
}

// Conditions are what the ledger records about a member once an operation has begun to empty it.
type Conditions struct {
	Standing member.Standing `json:"standing"`
	// Operation is the ID of the latest operation that began to empty the member. Move is the backend's name for the
	// move that this operation started.
	Operation string `json:"operation"`
	Move      string `json:"move,omitempty"`
	// CleanedOut is when the member was proved empty.
	CleanedOut time.Time `json:"cleanedOut,omitzero"`
}

// ConditionsIn returns the ledger's collection of Conditions, which is keyed by pod UID.
func ConditionsIn(l *ledger.Ledger) ledger.Collection[Conditions] {
	return ledger.NewCollection[Conditions](l, "members/conditions")
}

func readConditions(ctx context.Context, l *ledger.Ledger, pod types.UID) (Conditions, error) {
	conditions, err := ConditionsIn(l).Get(ctx, string(pod))
	if errors.Is(err, ledger.ErrNotFound) {
		return Conditions{}, nil
	}
	return conditions, err
}

// retirement is one operation on one member. Its op is nil while the operation is being planned.
type retirement struct {
	spec
	env activities.Env
	op  *activities.Operation
}

func load(ctx context.Context, env activities.Env, id string) (*retirement, error) {
	op, s, err := activities.LoadSpec[spec](ctx, env.Ledger, id)
	return &retirement{spec: s, env: env, op: op}, err
}

func (r *retirement) site() site { return site{Config: r.Config, cluster: r.env.Cluster} }

func (r *retirement) String() string { return "pod " + r.Config.Namespace + "/" + r.Request.Pod }

func (r *retirement) subject() corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: r.Config.Namespace, Name: r.Request.Pod, UID: r.PodUID}
}

// pod returns nil if the member's pod is gone, even if another has its name.
func (r *retirement) pod(ctx context.Context) (*corev1.Pod, error) {
	pod, err := r.env.Cluster.CoreV1().Pods(r.Config.Namespace).Get(ctx, r.Request.Pod, metav1.GetOptions{})
	if err != nil || (r.PodUID != "" && pod.UID != r.PodUID) {
		return nil, kube.IgnoreNotFound(err)
	}
	return pod, nil
}

func (r *retirement) watch() kube.Watch {
	return kube.Watching(r.env.Cluster.CoreV1().Pods(r.Config.Namespace), kube.Named(r.Request.Pod))
}

// checkActive reads the operation from the ledger again, because an attempt that Temporal has timed out keeps running
// and is not told of a cancellation.
func (r *retirement) checkActive(ctx context.Context) error {
	op, err := activities.Load(ctx, r.env.Ledger, r.op.ID)
	if err != nil {
		return err
	}
	return op.CheckActive()
}

// record changes the operation's report and the member's conditions in one transaction.
func (r *retirement) record(ctx context.Context, change func(*api.MemberReport, *Conditions)) error {
	return r.env.Ledger.Fenced(ctx, r.op.ID, func(l *ledger.Ledger) error {
		op, err := l.Get(ctx, r.op.ID)
		if err != nil {
			return err
		}
		result, err := api.As[api.MemberReport](op.Result())
		if err != nil {
			return err
		}
		conditions, err := readConditions(ctx, l, r.PodUID)
		if err != nil {
			return err
		}
		change(&result.Report, &conditions)
		if conditions.Operation == r.op.ID {
			if err := ConditionsIn(l).Put(ctx, ledger.Record[Conditions]{Name: string(r.PodUID), Value: conditions}); err != nil {
				return err
			}
		}
		return activities.SetReport(ctx, l, r.op.ID, result.Report)
	})
}

// warn adds a warning to the report and records it as a Kubernetes Event. A retry duplicates neither.
func (r *retirement) warn(ctx context.Context, reason, message string) error {
	if err := r.event(ctx, r.op.ID, reason, message); err != nil {
		return err
	}
	return r.record(ctx, func(report *api.MemberReport, _ *Conditions) {
		warning := api.Warning{Path: r.String(), Message: message}
		if !slices.Contains(report.Warnings, warning) {
			report.Warnings = append(report.Warnings, warning)
		}
	})
}

// event records a warning Event on the pod. It ignores a permanent rejection, as in a namespace that is being deleted.
func (r *retirement) event(ctx context.Context, occasion, reason, message string) error {
	err := r.env.Cluster.Record(ctx, kube.Event{
		Name: kube.Name(reason + occasion), Subject: r.subject(), Reason: reason, Message: message, Warning: true,
	})
	if activities.Final(err) {
		return nil
	}
	return err
}
