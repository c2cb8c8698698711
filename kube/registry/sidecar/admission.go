package sidecar

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/rollout"
)

// acknowledgementPrefix, followed by a pod's UID, is the key of a Lease annotation. In it, that pod's gate writes the
// epoch of the admission that it obeys.
const acknowledgementPrefix = "gate.drydock.io/"

// Mode says which gates let clients write.
type Mode string

// In Open mode every gate admits writes. In Online mode only the gates on the executor's node do, and in Exclusive mode
// none does.
const (
	Open      Mode = "open"
	Online    Mode = "online"
	Exclusive Mode = "exclusive"
)

// EveryNode is the node of an Online admission that lets the gates on all nodes admit writes. That is safe only for a bucket.
const EveryNode = "*"

// Admission is the worker's instruction to a registry's gates about whether clients may write. Its Epoch is a fencing
// number: a write with an older epoch cannot replace one with a newer epoch.
type Admission struct {
	Epoch int64 `json:"epoch"`
	Mode  Mode  `json:"mode"`
	// Node is the node of the executor, the pod that does the operation's work.
	Node      string `json:"node,omitempty"`
	Operation string `json:"operation,omitempty"`
}

// Admits reports whether a gate on the given node admits writes. For an unknown mode, the answer is no.
func (a Admission) Admits(node string) bool {
	return a.Mode == Open || a.everywhere() || a.Mode == Online && node != "" && node == a.Node
}

func (a Admission) everywhere() bool { return a.Mode == Online && a.Node == EveryNode }

// admissionIn reads the admission from a ConfigMap. A nil ConfigMap means that the registry is open.
func admissionIn(config *corev1.ConfigMap) Admission {
	if config == nil {
		return Admission{Mode: Open}
	}
	epoch, _ := strconv.ParseInt(config.Data["epoch"], 10, 64) // A malformed epoch becomes 0, which matches no operation.
	return Admission{Epoch: epoch, Mode: Mode(config.Data["mode"]), Node: config.Data["node"], Operation: config.Data["operation"]}
}

// Admission reads the registry's admission.
func (d Deployment) Admission(ctx context.Context) (Admission, error) {
	config, err := d.configMap(ctx)
	return admissionIn(config), err
}

// configMap reads the ConfigMap that holds the admission, and returns nil if it does not exist.
func (d Deployment) configMap(ctx context.Context) (*corev1.ConfigMap, error) {
	config, err := d.Cluster.CoreV1().ConfigMaps(d.Namespace).Get(ctx, d.ObjectName(), metav1.GetOptions{})
	if err != nil {
		return nil, kube.IgnoreNotFound(fmt.Errorf("reading the admission ConfigMap of registry %s: %w", d, err))
	}
	return config, nil
}

// CheckFree refuses if an operation other than the given one holds the admission.
func (d Deployment) CheckFree(a Admission, operation string) error {
	switch {
	case a.Mode == Open || a.Operation != "" && a.Operation == operation:
		return nil
	case a.Operation == "":
		return api.Refused("ConfigMap %s/%s was not written by Drydock, which needs that name to control the registry's gates; "+
			"delete or rename it", d.Namespace, d.ObjectName())
	}
	return api.Refused("operation %s holds the admission of registry %s, so it controls who may write; "+
		"wait for it, or end it with \"drydock cancel %[1]s\" or \"drydock recover\"", a.Operation, d)
}

// Close publishes an operation's admission to the gates. It refuses if another operation holds the admission.
func (d Deployment) Close(ctx context.Context, to Admission) error {
	if err := retryRaces(func() error { return d.prepareLease(ctx, to.Epoch) }); err != nil {
		return rollout.RefuseRejected(fmt.Errorf("preparing Lease %s/%s: %w", d.Namespace, d.ObjectName(), err))
	}
	return rollout.RefuseRejected(retryRaces(func() error {
		config, err := d.configMap(ctx)
		if err != nil {
			return err
		}
		if err := d.CheckFree(admissionIn(config), to.Operation); err != nil {
			return err
		}
		return d.write(ctx, config, to)
	}))
}

// Reopen lets clients write again after an operation. It writes its epoch even if Close never succeeded, so that a
// delayed attempt at Close is fenced out.
func (d Deployment) Reopen(ctx context.Context, operation string, epoch int64) error {
	return retryRaces(func() error {
		config, err := d.configMap(ctx)
		if err != nil {
			return err
		}
		was := admissionIn(config)
		ours := d.CheckFree(was, operation) == nil
		if !ours || config != nil && kube.Epoch(config) >= epoch {
			return nil
		}
		err = d.write(ctx, config, Admission{Epoch: epoch, Mode: Open})
		if was.Mode == Open && (kube.Rejected(err) || apierrors.IsNotFound(err)) {
			return nil // A delayed Close would fail on the same quota, policy or missing namespace.
		}
		return err
	})
}

// write stores an admission in the ConfigMap that was just read, or creates the ConfigMap if config is nil.
func (d Deployment) write(ctx context.Context, config *corev1.ConfigMap, to Admission) (err error) {
	exists := config != nil
	if !exists {
		config = &corev1.ConfigMap{ObjectMeta: d.meta()}
	}
	if err := kube.Fence(&config.ObjectMeta, to.Epoch); err != nil {
		return err
	}
	config.Data = map[string]string{
		"epoch": strconv.FormatInt(to.Epoch, 10), "mode": string(to.Mode), "node": to.Node, "operation": to.Operation,
	}
	if configs := d.Cluster.CoreV1().ConfigMaps(d.Namespace); exists {
		_, err = configs.Update(ctx, config, metav1.UpdateOptions{})
	} else {
		_, err = configs.Create(ctx, config, metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("writing the admission ConfigMap of registry %s: %w", d, err)
	}
	return nil
}

// prepareLease creates the Lease, or removes the acknowledgements of earlier epochs from it.
func (d Deployment) prepareLease(ctx context.Context, epoch int64) error {
	leases := d.Cluster.CoordinationV1().Leases(d.Namespace)
	lease, err := leases.Get(ctx, d.ObjectName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: d.meta()}, metav1.CreateOptions{})
		return err
	} else if err != nil {
		return err
	}
	for key, value := range lease.Annotations {
		acknowledged, _ := strconv.ParseInt(value, 10, 64)
		pod, ok := strings.CutPrefix(key, acknowledgementPrefix)
		if ok && acknowledged < epoch {
			delete(lease.Annotations, key)
			delete(lease.Annotations, levelPrefix+pod)
		}
	}
	_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	return err
}

func acknowledged(lease *coordinationv1.Lease, pod types.UID, epoch int64) bool {
	return lease.Annotations[acknowledgementPrefix+string(pod)] == strconv.FormatInt(epoch, 10)
}

// Watches returns the watches that wake a caller when the admission or a gate's acknowledgement changes.
func (d Deployment) Watches() []kube.Watch {
	named := kube.Named(d.ObjectName())
	return []kube.Watch{
		kube.Watching(d.Cluster.CoordinationV1().Leases(d.Namespace), named),
		kube.Watching(d.Cluster.CoreV1().ConfigMaps(d.Namespace), named),
	}
}

func retryRaces(attempt func() error) error {
	return retry.OnError(retry.DefaultRetry, func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
	}, attempt)
}
