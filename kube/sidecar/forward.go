package sidecar

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/transport/spdy"

	"github.com/drydock-ops/drydock/kube"
)

const portForwardProtocol = "portforward.k8s.io"

// forwardError means that the API server did not open a tunnel to a pod. It says nothing about the pod's health.
type forwardError struct{ error }

// dialer opens a connection to one port of one pod.
type dialer func(context.Context) (net.Conn, error)

// forward connects as "kubectl port-forward" does, because the user's machine seldom has a route to pods. Unlike the
// API server's proxy, a forwarded port exposes the pod's own TLS handshake.
func forward(cluster *kube.Cluster, pod *corev1.Pod, port int32) dialer {
	return func(ctx context.Context) (net.Conn, error) {
		conn, err := openForward(ctx, cluster, pod, port)
		if err != nil {
			return nil, &forwardError{err}
		}
		return conn, nil
	}
}

func openForward(ctx context.Context, cluster *kube.Cluster, pod *corev1.Pod, port int32) (net.Conn, error) {
	transport, upgrader, err := spdy.RoundTripperFor(cluster.Config)
	if err != nil {
		return nil, err
	}
	url := cluster.CoreV1().RESTClient().Post().Resource("pods").Namespace(pod.Namespace).Name(pod.Name).SubResource("portforward").URL()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url.String(), nil)
	if err != nil {
		return nil, err
	}
	tunnel, _, err := spdy.NegotiateStreaming(upgrader, &http.Client{Transport: transport}, request, portForwardProtocol)
	if err != nil {
		return nil, err
	}
	// The kubelet connects once it has an error stream and a data stream with the same request ID.
	var stream io.ReadWriteCloser
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		if stream, err = tunnel.CreateStream(headers); err != nil {
			_ = tunnel.Close()
			return nil, err
		}
	}
	// When either direction ends, the connection is closed. The HTTP client reports that, so errors are ignored here.
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, stream)
	}()
	go func() {
		defer tunnel.Close()
		_, _ = io.Copy(stream, far)
	}()
	return near, nil
}
