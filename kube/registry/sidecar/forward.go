package sidecar

import (
	"context"
	"net"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/kube"
)

// forwardError means that the API server did not open a tunnel to a pod. It says nothing about the pod's health.
type forwardError struct{ error }

// dialer opens a connection to one port of one pod.
type dialer func(context.Context) (net.Conn, error)

// forward connects as "kubectl port-forward" does, because the user's machine seldom has a route to pods. Unlike the
// API server's proxy, a forwarded port exposes the pod's own TLS handshake.
func forward(cluster *kube.Cluster, pod *corev1.Pod, port int32) dialer {
	return func(ctx context.Context) (net.Conn, error) {
		conn, err := cluster.Forward(ctx, pod, port)
		if err != nil {
			return nil, &forwardError{err}
		}
		return conn, nil
	}
}
