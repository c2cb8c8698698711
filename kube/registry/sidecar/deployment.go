// Package sidecar attaches the gate, Drydock's proxy sidecar, to a registry's pods, and detaches it again. It also
// carries admission, which says whether clients may write, from the worker to the gates. It exists for Drydock's own
// worker and CLI, and is not meant for other programs.
package sidecar

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/kube"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
	"github.com/drydock-ops/drydock/kube/rollout"
	"github.com/drydock-ops/drydock/kube/volume"
)

// This label marks the objects that Drydock creates for a gate.
const labelComponent, component = "drydock.io/component", "gate"

// Deployment names a registry's workload, which is a Deployment unless StatefulSet or ReplicaSet is set.
type Deployment struct {
	Cluster         *kube.Cluster
	Namespace, Name string
	// Container is the name of the registry's container. If it is empty, the container is detected.
	Container string
	// AnyProduct makes Registry and Certify accept Harbor and the other products that track their images in a database.
	// Set it only for work that deletes nothing, such as restoring what a collection set aside.
	AnyProduct  bool
	StatefulSet bool
	// ReplicaSet is set for a ReplicaSet that no Deployment controls. Its store can be read, and nothing more.
	ReplicaSet bool
	// Gateless makes Registry accept a registry that cannot be put behind a gate, for work that needs none.
	Gateless bool
	// Node is the node whose directory is meant by a store on a host path.
	Node string
}

func (d Deployment) String() string { return d.Namespace + "/" + d.Name }

// ObjectName is the name of the admission ConfigMap, the Lease, and the gate's Role and RoleBinding.
func (d Deployment) ObjectName() string {
	own := d.Name
	if d.StatefulSet {
		own += ".statefulset" // A Deployment may have the same name.
	}
	name := "drydock-" + own
	if len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(own))
	return "drydock-" + hex.EncodeToString(sum[:16])
}

func (d Deployment) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: d.ObjectName(), Namespace: d.Namespace, Labels: map[string]string{labelComponent: component}}
}

// Get reads the Deployment. Read also works for a StatefulSet.
func (d Deployment) Get(ctx context.Context) (*appsv1.Deployment, error) {
	live, err := d.Cluster.AppsV1().Deployments(d.Namespace).Get(ctx, d.Name, metav1.GetOptions{})
	return live, rollout.RefuseRejected(kube.Found(err, "Deployment", d.String()))
}

// Registry reads the registry's settings from one of the Deployment's pod templates.
func (d Deployment) Registry(ctx context.Context, template *corev1.PodTemplateSpec) (*kuberegistry.Registry, error) {
	return d.read(ctx, d.reader(), d.workload().String(), template)
}

func (d Deployment) read(
	ctx context.Context, reader *kuberegistry.Reader, what string, pod *corev1.PodTemplateSpec,
) (*kuberegistry.Registry, error) {
	was, _ := readReplaced(pod.Annotations) // Without the annotation, the container is detected.
	container := cmp.Or(d.Container, was.Container)
	if d.AnyProduct {
		return reader.ReadAnyProduct(ctx, what, &pod.Spec, container)
	}
	return reader.Read(ctx, what, &pod.Spec, container)
}

func (d Deployment) reader() *kuberegistry.Reader {
	reader := kuberegistry.NewReader(d.Cluster, d.Namespace)
	reader.Gateless = d.Gateless
	return reader
}

func (d Deployment) volume(location store.Location) volume.Volume {
	return kuberegistry.VolumeOf(location, d.Namespace, d.Node)
}

// CheckClaim refuses a PVC that the executor, the pod that does the work, could not mount while the registry runs.
func CheckClaim(claim *corev1.PersistentVolumeClaim) error {
	for _, mode := range claim.Spec.AccessModes {
		if mode == corev1.ReadWriteOncePod {
			return api.Refused("PVC %s/%s is ReadWriteOncePod, so Drydock's Job cannot mount it while the registry runs; "+
				"run gc and undo with --stop, which needs no gate, or bind its volume to a ReadWriteOnce PVC", claim.Namespace, claim.Name)
		}
	}
	return nil
}

// workload is the only place that knows the kind of the registry's workload. Everything else in this package, apart
// from Get, reads and changes the workload through it.
func (d Deployment) workload() rollout.Workload {
	kind := rollout.Deployment
	if d.StatefulSet {
		kind = rollout.StatefulSet
	} else if d.ReplicaSet {
		kind = rollout.ReplicaSet
	}
	return rollout.Workload{Cluster: d.Cluster, Kind: kind, Namespace: d.Namespace, Name: d.Name}
}

// newPlan reads the workload, and returns a plan whose wanted template is the live one without the gate.
func (d Deployment) newPlan(ctx context.Context) (plan rollout.Plan, err error) {
	d.ReplicaSet = false // Only a Deployment of that name could be changed.
	plan.Workload = d.workload()
	if plan.Live, err = plan.Get(ctx); err != nil {
		return plan, cmp.Or(d.checkReplicaSet(ctx), rollout.RefuseRejected(err))
	}
	if plan.Want, err = withoutGate(plan.Live.Template); err != nil {
		return plan, fmt.Errorf("in %s, %w", plan.Workload, err)
	}
	return plan, nil
}

// access lets a gate read the admission ConfigMap and write its acknowledgement to the Lease, and nothing else.
func (d Deployment) access(account string) *rollout.Access {
	own := []string{d.ObjectName()}
	return &rollout.Access{Cluster: d.Cluster, Meta: d.meta(), Account: account, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: own, Verbs: []string{"list", "watch"}},
		{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, ResourceNames: own, Verbs: []string{"patch"}},
	}}
}
