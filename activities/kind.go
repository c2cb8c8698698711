// Package activities holds the side effects of operations: everything that reads or changes Kubernetes or the ledger. Each
// kind of target has a package of its own below this one.
//
// This package is part of Drydock's implementation and is not meant for other programs.
package activities

import (
	"context"
	"encoding/json"

	"go.temporal.io/sdk/client"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/kube"
)

// Env is what a worker gives every kind of target. In "drydock recover --direct", only Cluster is set.
type Env struct {
	Cluster  *kube.Cluster
	Ledger   *ledger.Ledger
	Temporal client.Client
	// Kubeconfig is the file that Cluster came from, if the configuration names one.
	Kubeconfig string
	TaskQueue  string
	// ClusterName is what people call the worker's cluster, if the installation says.
	ClusterName string
	// Namespace is the worker's own, if it runs in a pod.
	Namespace string
	// Image is the container image for executors. It has this version of drydock at the path kube.Program.
	Image string
	// Rules are the limits, windows and approvals that the configuration sets for each target.
	Rules *policy.Book
	// OtherClusters is the kubeconfig with the contexts that are asked which images they use. The default is Kubeconfig.
	OtherClusters string
}

// Kind is one kind of target, such as registries, together with the configured targets of that kind.
type Kind interface {
	// Operations returns the kind's operations, made by Register and Registered.On.
	Operations() Operations
	// Diagnose returns why an operation on the target would be refused now. It changes nothing.
	Diagnose(ctx context.Context, target string) error
	// Namespace returns the namespace in which operations on a target create their objects, or "" if they create none.
	Namespace(target string) string
}

// Restorer is a kind that runs no Job, but has something to put back however an operation ends, even after its workflow
// was terminated. Restore is repeated until it succeeds. If it returns an api.Error, the operation waits for a person.
type Restorer interface {
	Restore(ctx context.Context, op *Operation) error
}

// Keeper is a kind that may still need an operation long after it has ended.
type Keeper interface {
	// Release reports whether the operation may be pruned. If so, it has deleted what the kind stored for it.
	Release(ctx context.Context, op *Operation) (bool, error)
}

// Target is what the six steps need from the target of one operation. An api.Error from a method ends the operation;
// any other error is retried. A read-only operation calls only the first three methods.
type Target interface {
	// Storage identifies the data, for example by the UIDs of a PVC and its volume. If these change after the executor
	// was allowed to start, a person must decide whether writers may return.
	Storage(ctx context.Context) ([]kube.Fact, error)
	// Executor builds the Job's pod from the live workload. It also returns the facts, such as the workload's UID, that
	// must stay the same until the pod is allowed to start.
	Executor(ctx context.Context) (corev1.PodTemplateSpec, []kube.Fact, error)
	// Input is what the executor reads, made with executor.Pack.
	Input(ctx context.Context) ([]byte, error)

	// Admission reads the state that Close is about to change, such as replica counts. The result is stored, and Reopen
	// finds it in Operation.Admission.
	Admission(ctx context.Context) (json.RawMessage, error)
	// Close stops writers from writing to the target. Each of its writes to Kubernetes must be fenced by the
	// operation's Epoch, so that an attempt that outlives the operation changes nothing.
	Close(ctx context.Context) error
	// Certify returns nil if no other pod can write. It returns kube.Waiting if one can, but waiting may help. While
	// the executor is running, both kube.Waiting and an api.Error stop it.
	Certify(ctx context.Context, running bool) error
	// Reopen puts back the stored admission, whether or not Close ran, with its writes fenced by RestoreEpoch. It skips
	// an object that is gone, or that has been written at RestoreEpoch or later. It must not need the ledger or the
	// request, because "drydock recover --direct" has neither.
	Reopen(ctx context.Context) error
	// Watches returns the objects, besides the namespace's pods, whose changes should make Certify run again.
	Watches() []kube.Watch
}

// TargetConfig returns the configuration of one of a kind's targets, or the error that lists the configured ones.
func TargetConfig[Config any](kind, name string, targets map[string]Config) (Config, error) {
	config, ok := targets[name]
	if !ok {
		return config, UnknownTarget(kind, name, targets)
	}
	return config, nil
}

// UnknownTarget is the error for a target that the configuration does not give this kind.
func UnknownTarget[Config any](kind, name string, targets map[string]Config) error {
	if len(targets) == 0 {
		return api.BadInput("the worker has no %s target %q, nor any other; add it to the worker's configuration", kind, name)
	}
	return api.BadInput("the worker has no %s target %q; it has %s", kind, name, names(targets))
}
