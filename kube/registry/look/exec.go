package look

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/klog/v2"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/drydock-ops/drydock/kube"
)

// execute runs a command in the pod. The input may be nil.
type execute func(ctx context.Context, in io.Reader, out io.Writer, command ...string) error

// These are a shell's exit statuses for a command that does not exist, and for one that got SIGKILL.
const notFound, killed = 127, 137

// inPod connects as kubectl does: with WebSockets, or with SPDY where the server or a proxy has none.
func inPod(cluster *kube.Cluster, pod *corev1.Pod) execute {
	return func(ctx context.Context, in io.Reader, out io.Writer, command ...string) error {
		options := &corev1.PodExecOptions{Container: containerName, Command: command, Stdin: in != nil, Stdout: true, Stderr: true}
		url := cluster.CoreV1().RESTClient().Post().Resource("pods").Namespace(pod.Namespace).Name(pod.Name).SubResource("exec").
			VersionedParams(options, scheme.ParameterCodec).URL()
		sockets, err := remotecommand.NewWebSocketExecutor(cluster.Config, http.MethodGet, url.String())
		if err != nil {
			return err
		}
		spdy, err := remotecommand.NewSPDYExecutor(cluster.Config, http.MethodPost, url)
		if err != nil {
			return err
		}
		either, err := remotecommand.NewFallbackExecutor(sockets, spdy, func(err error) bool {
			return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
		})
		if err != nil {
			return err
		}
		var stderr bytes.Buffer
		// client-go would log each stream that is closed early, although the caller has either its answer or an error.
		ctx = klog.NewContext(ctx, klog.Logger{})
		err = either.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: in, Stdout: out, Stderr: &stderr})
		exit, exited := errors.AsType[exec.CodeExitError](err)
		switch {
		case err == nil:
			return nil
		case !exited:
			return fmt.Errorf("the connection to pod %s/%s failed: %w", pod.Namespace, pod.Name, err)
		case exit.Code == notFound:
			return errNoCommand
		case exit.Code == killed:
			return fmt.Errorf("pod %s/%s was deleted, or ran out of memory; to give it more, add --limits memory=2Gi",
				pod.Namespace, pod.Name)
		}
		return fmt.Errorf("in pod %s/%s: %w: %.1000s", pod.Namespace, pod.Name, err, bytes.TrimSpace(stderr.Bytes()))
	}
}
