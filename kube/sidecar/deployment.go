// Package sidecar puts the gate into a registry's pods and takes it out again, and carries admission
// between the worker and the gates.
package sidecar

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/distribution"
)

// The label of the objects that exist for a gate.
const labelComponent, component = "drydock.io/component", "gate"

// Deployment names a registry's Deployment.
type Deployment struct {
	Cluster         *kube.Cluster
	Namespace, Name string
	// Container is the registry's. It may be empty if there is no doubt.
	Container string
	// AnyProduct lets Registry and Certify accept Harbor and the other products that keep their images in a
	// database. It is for work that deletes nothing, such as putting back what a collection set aside.
	AnyProduct bool
}

func (d Deployment) String() string { return d.Namespace + "/" + d.Name }

// ObjectName is the name of the admission ConfigMap, the Lease, and the gate's Role and RoleBinding.
func (d Deployment) ObjectName() string {
	name := "drydock-" + d.Name
	if len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(d.Name))
	return "drydock-" + hex.EncodeToString(sum[:16])
}

func (d Deployment) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: d.ObjectName(), Namespace: d.Namespace, Labels: map[string]string{labelComponent: component}}
}

// Get reads the Deployment.
func (d Deployment) Get(ctx context.Context) (*appsv1.Deployment, error) {
	live, err := d.Cluster.AppsV1().Deployments(d.Namespace).Get(ctx, d.Name, metav1.GetOptions{})
	return live, refuseRejected(kube.Found(err, "Deployment", d.String()))
}

// Registry reads the registry in a template of the Deployment.
func (d Deployment) Registry(ctx context.Context, template *corev1.PodTemplateSpec) (*distribution.Registry, error) {
	return d.read(ctx, d.reader(), "Deployment "+d.String(), template)
}

func (d Deployment) read(ctx context.Context, reader *distribution.Reader, what string, pod *corev1.PodTemplateSpec) (*distribution.Registry, error) {
	was, _ := readReplaced(pod.Annotations) // only a hint here
	container := cmp.Or(d.Container, was.Container)
	if d.AnyProduct {
		return reader.ReadAnyProduct(ctx, what, &pod.Spec, container)
	}
	return reader.Read(ctx, what, &pod.Spec, container)
}

func (d Deployment) reader() *distribution.Reader {
	return distribution.NewReader(d.Cluster, d.Namespace)
}

// CheckClaim refuses a claim that an executor cannot mount beside the registry.
func CheckClaim(claim *corev1.PersistentVolumeClaim) error {
	for _, mode := range claim.Spec.AccessModes {
		if mode == corev1.ReadWriteOncePod {
			return api.Refused("claim %s/%s is ReadWriteOncePod, so no executor can mount it beside the registry; "+
				"bind its volume to a ReadWriteOnce claim", claim.Namespace, claim.Name)
		}
	}
	return nil
}

// pods returns the pods that the Deployment selects.
func (d Deployment) pods(ctx context.Context, live *appsv1.Deployment) ([]corev1.Pod, error) {
	pods, err := d.Cluster.CoreV1().Pods(d.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(live.Spec.Selector)})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of Deployment %s: %w", d, err)
	}
	return pods.Items, nil
}

// refuseRejected makes a refusal of an answer that a retry will not change.
func refuseRejected(err error) error {
	if kube.Rejected(err) {
		return api.Refused("%v", err)
	}
	return err
}
