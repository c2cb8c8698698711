package kube

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/transport/spdy"
)

const portForwardProtocol = "portforward.k8s.io"

// Forward connects to a port on a pod's loopback through the API server, as "kubectl port-forward" does.
func (c *Cluster) Forward(ctx context.Context, pod *corev1.Pod, port int32) (net.Conn, error) {
	transport, upgrader, err := spdy.RoundTripperFor(c.Config)
	if err != nil {
		return nil, err
	}
	url := c.CoreV1().RESTClient().Post().Resource("pods").Namespace(pod.Namespace).Name(pod.Name).SubResource("portforward").URL()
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
	// When either direction ends, the connection is closed. Its user reports that, so errors are ignored here.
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
