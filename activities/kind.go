// Package activities holds the side effects of operations. They join Kubernetes, the ledger and the
// domain packages. Each kind of target has a package of its own below this one.
package activities

import (
	"context"
	"encoding/json"

	"go.temporal.io/sdk/client"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// Env is what a worker gives every kind. A direct recovery has only the Cluster.
type Env struct {
	Cluster  *kube.Cluster
	Ledger   *ledger.Ledger
	Temporal client.Client
	// Kubeconfig is the file that Cluster came from, if the configuration names one.
	Kubeconfig string
	TaskQueue  string
	// Namespace is the worker's own, if it runs in a pod.
	Namespace string
	// Image has this version of drydock at kube.Program.
	Image string
}

// Kind is one kind of target, with the targets that the configuration gives it.
type Kind interface {
	// Decode reads the request of one of the kind's workflows, usually with api.Decode.
	Decode(workflow string, data []byte) (api.Request, error)
	// Plan checks a request against today's configuration and freezes what the operation needs of it.
	// It changes nothing.
	Plan(ctx context.Context, request api.Request) (Snapshot, error)
	// Diagnose returns why an operation on the target would be refused now. It changes nothing.
	Diagnose(ctx context.Context, target string) error
	// Namespace is where the objects of a configured target's operations live, or "".
	Namespace(target string) string
}

// JobKind is a kind whose operations run a Job by the six steps.
type JobKind interface {
	Kind
	// Bind may use the operation and the cluster, but not the configuration: that may have changed.
	Bind(op *Operation) (Target, error)
}

// Restorer is a kind without a Job that has something to put back however an operation ends, even
// after its workflow was terminated. Restore is repeated until it succeeds, and an api.Error from it
// makes the operation need attention.
type Restorer interface {
	Restore(ctx context.Context, op *Operation) error
}

// Target is what the six steps need from the target of one operation. An api.Error from a method ends
// the operation; any other error is retried. Of a read-only operation only the first three are called.
type Target interface {
	// Storage identifies the data. A change after the grant needs attention.
	Storage(ctx context.Context) ([]kube.Fact, error)
	// Executor builds the pod from the live source, and names what else must hold until the grant.
	Executor(ctx context.Context) (corev1.PodTemplateSpec, []kube.Fact, error)
	// Input is what the executor reads, made with executor.Pack.
	Input(ctx context.Context) ([]byte, error)

	// Admission reads admission before it is closed. It is stored, and comes back as the operation's.
	Admission(ctx context.Context) (json.RawMessage, error)
	// Close closes admission, with every write fenced by the operation's Epoch.
	Close(ctx context.Context) error
	// Certify returns nil if no other pod can write, and kube.Waiting while that may still come to
	// hold. Once the executor is running, either kind of objection stops it.
	Certify(ctx context.Context, running bool) error
	// Reopen puts back the stored admission, fenced by RestoreEpoch, whether or not Close ran. It leaves
	// alone an object that is gone, or that has been written at RestoreEpoch or later. It must not need
	// the ledger or the request.
	Reopen(ctx context.Context) error
	// Watches wake Certify, besides the namespace's pods.
	Watches() []kube.Watch
}

// UnknownTarget is the error for a target that the configuration does not give this kind.
func UnknownTarget[Config any](kind, name string, targets map[string]Config) error {
	if len(targets) == 0 {
		return api.BadInput("the worker has no %s target %q, nor any other; add it to the worker's configuration", kind, name)
	}
	return api.BadInput("the worker has no %s target %q; it has %s", kind, name, names(targets))
}
