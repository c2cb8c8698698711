package registry

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

// target is a registry as one operation sees it.
type target struct {
	spec
	program    program
	kind       *Kind
	op         *activities.Operation
	deployment sidecar.Deployment
}

// Storage identifies the volume and the registry's directory on it. The workload is not part of that identity, so it
// may be restarted, or even deleted, while the executor runs.
func (t *target) Storage(ctx context.Context) ([]kube.Fact, error) {
	store := t.Store
	exists, err := t.deployment.Exists(ctx)
	if err != nil {
		return nil, err
	}
	if exists {
		live, err := t.deployment.Read(ctx)
		if err != nil {
			return nil, err
		}
		store = live.Store
	}
	if store.Claim == "" {
		return []kube.Fact{{Name: "store", Value: store.String()}}, nil
	}
	_, facts, err := t.deployment.Cluster.ClaimFacts(ctx, t.Config.Namespace, store.Claim)
	return append(facts, kube.Fact{Name: "rootdirectory on the volume", Value: store.Dir}), err
}

// Executor builds a pod that runs as the registry's user, and on its node unless the store is a bucket.
func (t *target) Executor(ctx context.Context) (pod corev1.PodTemplateSpec, facts []kube.Fact, err error) {
	registry, err := t.deployment.Read(ctx)
	if err != nil {
		return pod, nil, err
	}
	source, workload := registry.Pod, registry.Subject
	if registry.Store != t.Store {
		return pod, nil, api.Refused("%s %s kept its images in %s, and now in %s", workload.Kind, t.deployment, t.Store, registry.Store)
	}
	container := kube.ExecutorContainer(t.Image, t.program.command, registry.Root)
	container.Resources = t.Config.Resources
	container.SecurityContext = t.RunAs
	if t.RunAs == nil {
		if container.SecurityContext, err = sidecar.RunAs(source, registry.Container, nil); err != nil {
			return pod, nil, err
		}
	}
	pod, err = t.deployment.Beside(ctx, registry, container, t.Node, t.op.Plan.ReadOnly && !t.writesHolds())
	if err != nil {
		return pod, nil, err
	}
	t.lendRepairSecret(&pod.Spec)
	facts = []kube.Fact{kube.Identity(workload.Kind, &metav1.ObjectMeta{Name: workload.Name, UID: workload.UID})}
	if t.Node == "" {
		return pod, facts, nil
	}
	node, err := t.deployment.Cluster.NodeFact(ctx, t.Node)
	return pod, append(facts, node), err
}

func (t *target) Input(ctx context.Context) ([]byte, error) {
	return t.program.input(t, ctx)
}

// Admission returns the gates' current mode, which must be open: an operation does not begin while another has closed
// it. The writers are checked here too, so that a refusal comes before any push has been paused.
func (t *target) Admission(ctx context.Context) (json.RawMessage, error) {
	was, err := t.deployment.Admission(ctx)
	if err != nil {
		return nil, err
	}
	if err := t.deployment.CheckFree(was, t.op.ID); err != nil {
		return nil, err
	}
	if _, err := t.deployment.Writers(ctx, t.Store, t.op.JobUID); err != nil && !kube.IsWaiting(err) {
		return nil, err
	}
	return json.Marshal(was)
}

func (t *target) closed() sidecar.Admission {
	admission := sidecar.Admission{Epoch: t.op.Epoch, Mode: t.Mode, Node: t.Node, Operation: t.op.ID}
	if t.Store.InBucket() {
		admission.Node = sidecar.EveryNode
	}
	return admission
}

func (t *target) Close(ctx context.Context) error { return t.deployment.Close(ctx, t.closed()) }

func (t *target) Certify(ctx context.Context, running bool) error {
	return t.deployment.Certify(ctx, t.Store, t.closed(), t.op.JobUID, running)
}

func (t *target) Reopen(ctx context.Context) error {
	return t.deployment.Reopen(ctx, t.op.ID, t.op.RestoreEpoch())
}

func (t *target) Watches() []kube.Watch { return t.deployment.Watches() }
