// Package release finds the Helm releases of Drydock in a cluster, and reaches their Temporal through the API server.
package release

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/kube"
)

// The chart puts these labels on the workers' Deployment and on its pods.
const (
	workerLabels = "app.kubernetes.io/name=drydock,app.kubernetes.io/component=worker"
	nameLabel    = "app.kubernetes.io/instance"
)

// Release is one installation of the chart. It is read from the workers' objects and not from Helm's Secrets, so one
// that Argo CD applied is found too.
type Release struct {
	Namespace, Name string
	Temporal        Temporal
}

// Temporal says how a release's workers connect.
type Temporal struct {
	// Address is as the workers dial it, so it may mean nothing outside their pods.
	Address              string
	Namespace, TaskQueue string
	TLS                  bool
	ServerName           string
	// Private is set if the workers connect with something that is not in their pod's specification, such as an API key.
	Private bool
}

// String returns NAMESPACE/NAME.
func (r Release) String() string { return r.Namespace + "/" + r.Name }

// List returns the releases in a namespace, or in all if that is empty. An empty list with no error means that there
// are none.
func List(ctx context.Context, cluster *kube.Cluster, namespace string) ([]Release, error) {
	deployments, err := cluster.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{LabelSelector: workerLabels})
	if apierrors.IsForbidden(err) {
		// Those who may port-forward need only see pods. A release can be without a pod, so finding none proves nothing.
		if found := fromPods(ctx, cluster, namespace); len(found) > 0 {
			return found, nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("looking for Drydock's workers: %w", err)
	}
	var found []Release
	for _, d := range deployments.Items {
		found = add(found, d.ObjectMeta, d.Spec.Template.Spec)
	}
	return found, nil
}

// usualNamespace is searched for a user who may not search them all.
const usualNamespace = "drydock"

func fromPods(ctx context.Context, cluster *kube.Cluster, namespace string) (found []Release) {
	if namespace == "" {
		namespace = usualNamespace
	}
	pods, err := cluster.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: workerLabels})
	if err != nil {
		return nil
	}
	for _, pod := range pods.Items {
		found = add(found, pod.ObjectMeta, pod.Spec)
	}
	return found
}

// add appends the release to which a Deployment or pod belongs, unless the list has it.
func add(found []Release, meta metav1.ObjectMeta, spec corev1.PodSpec) []Release {
	r := Release{Namespace: meta.Namespace, Name: meta.Labels[nameLabel]}
	if meta.DeletionTimestamp != nil || r.Name == "" {
		return found
	}
	for _, known := range found {
		if known.String() == r.String() {
			return found
		}
	}
	for _, container := range spec.Containers {
		if container.Name == "drydock" {
			r.Temporal = readTemporal(container.Env)
		}
	}
	return append(found, r)
}

func readTemporal(env []corev1.EnvVar) (t Temporal) {
	for _, variable := range env {
		if variable.Name != "DRYDOCK_TASK_QUEUE" && !strings.HasPrefix(variable.Name, "TEMPORAL_") {
			continue
		}
		t.Private = t.Private || variable.ValueFrom != nil
		switch variable.Name {
		case "DRYDOCK_TASK_QUEUE":
			t.TaskQueue = variable.Value
		case "TEMPORAL_ADDRESS":
			t.Address = variable.Value
		case "TEMPORAL_NAMESPACE":
			t.Namespace = variable.Value
		case "TEMPORAL_TLS":
			t.TLS, _ = strconv.ParseBool(variable.Value) // Any other value leaves TLS off.
		case "TEMPORAL_TLS_SERVER_NAME":
			t.ServerName = variable.Value
		default:
			t.Private = true
		}
	}
	return t
}
