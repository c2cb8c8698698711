package member

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/drydock-ops/drydock/kube"
)

// These directories are mounted in the database's container. One holds the hook's program, and the other holds what the
// program needs to reach the API server.
const (
	programDir = "/.drydock/bin"
	accessDir  = "/.drydock/access"
)

// Install copies the running program to the volume from which the hook runs it, because the database's image does not
// contain Drydock.
func Install() error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(filepath.Join(programDir, "drydock"), os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Chmod(0o755), to.Close())
}

// HoldSelf is the preStop hook. It calls Hold for the pod in which it runs.
func HoldSelf(ctx context.Context) error {
	namespace, errNamespace := os.ReadFile(filepath.Join(accessDir, "namespace"))
	name, errName := os.ReadFile(filepath.Join(accessDir, "name"))
	client, err := kubernetes.NewForConfig(&rest.Config{
		Host:            "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")),
		BearerTokenFile: filepath.Join(accessDir, "token"),
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(accessDir, "ca.crt")},
		UserAgent:       "drydock-hook",
	})
	if err := errors.Join(errNamespace, errName, err); err != nil {
		return fmt.Errorf(`this command works only as the preStop hook that "drydock member attach" adds to a pod: %w`, err)
	}
	return Hold(ctx, &kube.Cluster{Interface: client}, string(namespace), string(name), 30*time.Second)
}

// Hold blocks while a pod is being deleted and still has Drydock's finalizer. It therefore returns at once for a
// container that is restarted after a failed probe, and for a pod that Drydock has released. Once Hold has seen the pod
// held, it waits out any outage of the API server. If it has not seen that yet, or if the API server denies its
// requests, it gives up after patience has passed.
func Hold(ctx context.Context, c *kube.Cluster, namespace, name string, patience time.Duration) error {
	pods := c.CoreV1().Pods(namespace)
	held, answered := false, time.Now()
	return kube.Until(ctx, 0, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		pod, err := pods.Get(ctx, name, metav1.GetOptions{})
		denied := apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)
		switch {
		case apierrors.IsNotFound(err), err == nil && (pod.DeletionTimestamp == nil || !Guarded(pod)):
			return nil
		case err == nil || (held && !denied):
			held, answered = true, time.Now()
		case time.Since(answered) >= patience:
			return fmt.Errorf("letting the member stop, because its pod cannot be read: %w", err)
		}
		return kube.Waiting("pod %s still has Drydock's finalizer", name)
	}, kube.Watching(pods, kube.Named(name)))
}
