package members

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

// spec is the kind's part of a snapshot.
type spec struct {
	Config  Config                  `json:"config"`
	Request api.MemberRetireRequest `json:"request"`
	PodUID  types.UID               `json:"podUID"`
	// Claim, with this UID, is the only one that the operation may delete.
	Claim    string    `json:"claim,omitempty"`
	ClaimUID types.UID `json:"claimUID,omitempty"`
}

// Conditions are what the ledger knows of a member that an operation has set out to empty.
type Conditions struct {
	Standing member.Standing `json:"standing"`
	// Operation is the latest that set out to, and Move what that started.
	Operation string `json:"operation"`
	Move      string `json:"move,omitempty"`
	// CleanedOut is when the member was proved empty.
	CleanedOut time.Time `json:"cleanedOut,omitzero"`
}

// ConditionsIn returns the members' conditions, by their pod's UID.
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

// retirement is one operation on one member. While it is planned, it has no op.
type retirement struct {
	spec
	env activities.Env
	op  *activities.Operation
}

func bind(env activities.Env, op *activities.Operation) (*retirement, error) {
	r := &retirement{env: env, op: op}
	if err := json.Unmarshal(op.Plan.Spec, &r.spec); err != nil {
		return nil, fmt.Errorf("reading the snapshot of operation %s: %w", op.ID, err)
	}
	return r, nil
}

func load(ctx context.Context, env activities.Env, id string) (*retirement, error) {
	op, err := activities.Load(ctx, env.Ledger, id)
	if err != nil {
		return nil, err
	}
	return bind(env, op)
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

// checkActive reads afresh, because an attempt that Temporal has given up does not hear of a cancellation.
func (r *retirement) checkActive(ctx context.Context) error {
	op, err := activities.Load(ctx, r.env.Ledger, r.op.ID)
	if err != nil {
		return err
	}
	return op.CheckActive()
}

// record changes the operation's report and the member's conditions together.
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
		if change(&result.Report, &conditions); conditions.Operation == r.op.ID {
			if err := ConditionsIn(l).Put(ctx, ledger.Record[Conditions]{Name: string(r.PodUID), Value: conditions}); err != nil {
				return err
			}
		}
		report, err := json.Marshal(result.Report)
		if err != nil {
			return err
		}
		return l.SetReport(ctx, r.op.ID, report)
	})
}

// warn adds a warning to the result, and records it as an Event. One reason makes one of each.
func (r *retirement) warn(ctx context.Context, reason, message string) error {
	if err := r.event(ctx, r.op.ID, reason, message); err != nil {
		return err
	}
	return r.record(ctx, func(report *api.MemberReport, _ *Conditions) {
		if warning := (api.Warning{Path: r.String(), Message: message}); !slices.Contains(report.Warnings, warning) {
			report.Warnings = append(report.Warnings, warning)
		}
	})
}

// event gives up if Kubernetes will not take it, as in a namespace that is being deleted.
func (r *retirement) event(ctx context.Context, occasion, reason, message string) error {
	err := r.env.Cluster.Record(ctx, kube.Event{Name: kube.Name(reason + occasion), Subject: r.subject(), Reason: reason, Message: message, Warning: true})
	if activities.Final(err) {
		return nil
	}
	return err
}
