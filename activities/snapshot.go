package activities

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/stop"
)

// Snapshot is the copy of a target's configuration that one operation uses from start to end. It is stored in the
// ledger and in a ConfigMap, so it must hold no secret.
type Snapshot struct {
	// Namespace is where the operation creates its Job and its Events.
	Namespace string `json:"namespace"`
	// Subject is the object that the operation's Kubernetes Events are about.
	Subject corev1.ObjectReference `json:"subject,omitzero"`
	// Locks are the names that no other operation may hold meanwhile: the TargetLock, and whatever two targets can
	// share, such as a PVC.
	Locks []string `json:"locks,omitempty"`
	// Queue makes the operation wait for its locks if another holds them. Otherwise it is refused.
	Queue bool `json:"queue,omitempty"`
	// After makes the operation a follow-up, which takes over the locks and the closed admission of this Predecessor.
	After string `json:"after,omitempty"`
	// Quiet suppresses the completion event, as suits a child operation whose parent sends one.
	Quiet bool `json:"quiet,omitempty"`
	// ReadOnly marks an operation that changes no data, and therefore does not close admission.
	ReadOnly bool `json:"readOnly,omitempty"`
	// Foreign marks an executor that is the user's own program. It writes no receipt, so its exit status decides.
	Foreign  bool     `json:"foreign,omitempty"`
	Timeouts Timeouts `json:"timeouts,omitzero"`
	// Stopped lists the workloads that the operation scales to zero, and that must serve again before it has succeeded.
	Stopped []stop.Member `json:"stopped,omitempty"`
	// Spec holds the settings that are particular to the kind of target.
	Spec json.RawMessage `json:"spec,omitempty"`
	// Rules are the target's, and Approvals those that allowed the operation. A child operation uses those that its parent
	// started with.
	Rules     policy.Rules   `json:"rules,omitzero"`
	Approvals []api.Decision `json:"approvals,omitempty"`
	// Exempt is set if the target's approval.above spared the operation its approval.
	Exempt bool `json:"exempt,omitempty"`
	// Override is the one that allowed the operation, and Rules then lack the limits that it lifts. A dry run needs nobody's
	// grant for one. Its Rules have no caps, and Watched has the limits on which it reports instead.
	Override *api.Override `json:"override,omitempty"`
	Watched  policy.Limits `json:"watched,omitzero"`
	// StartBy, if set, is when the maintenance window closes or the approval expires. The drain step must begin by then.
	StartBy time.Time `json:"startBy,omitzero"`
	// Applied is the request with the target's defaults filled in, if it has any. Options is that as the result shows it.
	Applied api.Request     `json:"-"`
	Options json.RawMessage `json:"options,omitempty"`
	// Report is the result's report until an activity or the executor stores a fuller one.
	Report json.RawMessage `json:"-"`
}

// encode returns the snapshot with its Spec and its first Report.
func (p Plan[Spec, Report]) encode() (s Snapshot, err error) {
	s = p.Snapshot
	if s.Spec, err = json.Marshal(p.Spec); err != nil {
		return s, err
	}
	s.Report, err = json.Marshal(p.Report)
	return s, err
}

// TargetLock returns the name of the lock that an operation holds on a target.
func TargetLock(target string) string { return "target " + target }

// ChildID returns the ID of a workflow that an operation starts. The parent's ID is hashed if the result would be too
// long.
func ChildID(parent, role string) string {
	id := parent + "." + role
	if len(id) > api.MaxIDLength {
		return fmt.Sprintf("%x.%s", sha256.Sum256([]byte(parent)), role)
	}
	return id
}

// Timeouts limit the waits in the six steps. A time-out is never taken as proof that an executor has stopped.
type Timeouts struct {
	// Drain is how long writers may take to acknowledge the operation, or to stop. After that the operation is refused, and
	// the message names them. The default is 2m.
	Drain api.Duration `json:"drain,omitempty"`
	// Start is how long the executor's pod may take to be created, and again to start, before the operation fails. A
	// workload that was stopped has as long to serve again. The default is 5m.
	Start api.Duration `json:"start,omitempty"`
	// Run is how long the executor may work before it is stopped. By default there is no limit.
	Run api.Duration `json:"run,omitempty"`
	// Proof is how long to wait for the kubelet to report that a stopped executor has ended, before a person is asked. It
	// counts from the end of the pod's grace period, or from when its node stopped reporting. The default is 2m.
	Proof api.Duration `json:"proof,omitempty"`
}

func (t Timeouts) withDefaults() Timeouts {
	t.Drain = cmp.Or(t.Drain, api.Duration(2*time.Minute))
	t.Start = cmp.Or(t.Start, api.Duration(5*time.Minute))
	t.Proof = cmp.Or(t.Proof, api.Duration(2*time.Minute))
	return t
}

// Operation is a row of the ledger with its snapshot decoded.
type Operation struct {
	*ledger.Operation
	Plan Snapshot
}

func decode(row *ledger.Operation) (*Operation, error) {
	op := &Operation{Operation: row}
	if row.Snapshot == nil {
		return op, nil
	}
	if err := json.Unmarshal(row.Snapshot, &op.Plan); err != nil {
		return nil, fmt.Errorf("reading the snapshot of operation %s: %w", row.ID, err)
	}
	return op, nil
}

// Scope identifies the Kubernetes objects that belong to the operation.
func (op *Operation) Scope() kube.Scope {
	return kube.Scope{ID: op.ID, Target: op.Target, Namespace: op.Plan.Namespace}
}

// RestoreEpoch is the epoch that the restore step writes to objects. It is higher than the operation's own, so a late
// attempt to close admission is rejected afterwards.
func (op *Operation) RestoreEpoch() int64 { return op.Epoch + 1 }

// CheckActive returns why the operation may do no more work, or nil.
func (op *Operation) CheckActive() error {
	if op.Phase == ledger.Active {
		return nil
	}
	return cmp.Or(op.Ending.Err(), api.Errorf(api.CauseCanceled, "operation %s has ended", op.ID))
}

func names[V any](m map[string]V) string {
	const most = 20
	sorted := slices.Sorted(maps.Keys(m))
	if len(sorted) > most {
		sorted = append(sorted[:most], fmt.Sprintf("and %d more", len(m)-most))
	}
	return strings.Join(sorted, ", ")
}
