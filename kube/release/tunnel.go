package release

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/drydock-ops/drydock/kube"
)

// Tunnel leads to a port of whichever pod serves it. It listens nowhere and holds nothing open: each connection looks
// for a pod anew, so a client that reconnects outlives a restart.
type Tunnel struct {
	cluster             *kube.Cluster
	namespace, selector string
	port                intstr.IntOrString
}

// Bundled reports whether Temporal runs in the worker's own pod.
func (r Release) Bundled() bool {
	host, _, err := net.SplitHostPort(r.Temporal.Address)
	return err == nil && (host == "localhost" || net.ParseIP(host).IsLoopback())
}

// UI returns a tunnel to the web UI of the bundled Temporal.
func (r Release) UI(cluster *kube.Cluster) *Tunnel {
	const port = 8233
	return r.toWorker(cluster, intstr.FromInt32(port))
}

func (r Release) toWorker(cluster *kube.Cluster, port intstr.IntOrString) *Tunnel {
	return &Tunnel{cluster: cluster, namespace: r.Namespace, selector: workerLabels + "," + nameLabel + "=" + r.Name, port: port}
}

// Tunnel returns a tunnel to the release's Temporal, or nil if that is neither bundled nor behind a Service's pods.
func (r Release) Tunnel(ctx context.Context, cluster *kube.Cluster) (*Tunnel, error) {
	host, port, _ := net.SplitHostPort(r.Temporal.Address) // An address of another form names no Service.
	if r.Bundled() {
		return r.toWorker(cluster, intstr.Parse(port)), nil
	}
	namespace, name := serviceOf(host, r.Namespace)
	if name == "" {
		return nil, nil
	}
	service, err := cluster.CoreV1().Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the Service behind %s: %w", r.Temporal.Address, err)
	}
	for _, p := range service.Spec.Ports {
		if strconv.Itoa(int(p.Port)) == port && len(service.Spec.Selector) > 0 {
			return &Tunnel{cluster: cluster, namespace: namespace, selector: labels.Set(service.Spec.Selector).String(), port: p.TargetPort}, nil
		}
	}
	return nil, nil
}

// serviceOf returns the Service that a host name may mean to a pod in the namespace own.
func serviceOf(host, own string) (namespace, name string) {
	parts := strings.Split(host, ".")
	switch {
	case net.ParseIP(host) != nil:
		return "", ""
	case len(parts) == 1:
		return own, host
	case len(parts) == 2, parts[2] == "svc":
		return parts[1], parts[0]
	}
	return "", ""
}

// Dial opens one connection.
func (t *Tunnel) Dial(ctx context.Context) (net.Conn, error) {
	pod, err := t.pod(ctx)
	if err != nil {
		return nil, err
	}
	port, err := t.portOf(pod)
	if err != nil {
		return nil, err
	}
	conn, err := t.cluster.Forward(ctx, pod, port)
	if err == nil {
		return conn, nil
	}
	// client-go reports a refusal only as text, and callers must know that trying again is useless.
	forwarding := rbacv1.PolicyRule{
		APIGroups: []string{""}, Resources: []string{"pods/portforward"}, Verbs: []string{"create"}, ResourceNames: []string{pod.Name},
	}
	if denied, _ := t.cluster.Denied(ctx, pod.Namespace, []rbacv1.PolicyRule{forwarding}); len(denied) > 0 {
		return nil, apierrors.NewForbidden(corev1.Resource("pods"), pod.Name,
			fmt.Errorf("you need the permission to create pods/portforward in the namespace %s", pod.Namespace))
	}
	return nil, fmt.Errorf("forwarding a port of pod %s/%s: %w", pod.Namespace, pod.Name, err)
}

// pod prefers a ready pod. One that is not ready will do, because the bundled Temporal answers while its worker is down.
func (t *Tunnel) pod(ctx context.Context) (*corev1.Pod, error) {
	pods, err := t.cluster.CoreV1().Pods(t.namespace).List(ctx, metav1.ListOptions{LabelSelector: t.selector})
	if err != nil {
		return nil, fmt.Errorf("looking for Temporal's pod: %w", err)
	}
	running := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil
	})
	if len(running) == 0 {
		return nil, fmt.Errorf("no pod is running; see: kubectl get pods -n %s -l %s", t.namespace, t.selector)
	}
	return &running[max(0, slices.IndexFunc(running, ready))], nil
}

func ready(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (t *Tunnel) portOf(pod *corev1.Pod) (int32, error) {
	if t.port.Type == intstr.Int {
		return t.port.IntVal, nil
	}
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		for _, port := range container.Ports {
			if port.Name == t.port.StrVal {
				return port.ContainerPort, nil
			}
		}
	}
	return 0, fmt.Errorf("pod %s/%s has no port named %s", pod.Namespace, pod.Name, t.port.StrVal)
}
